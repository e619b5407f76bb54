import multiprocessing
import shutil
from pathlib import Path

OUT = Path("out")
shutil.rmtree(OUT, ignore_errors=True)
OUT.mkdir(exist_ok=True)

if __name__ == "__main__":
    (OUT / "epoch0.ckpt").write_text("weights")
    with multiprocessing.Pool(1) as pool:
        pool.map(abs, [-1, 2])
    print("checkpoints:", len(list(OUT.iterdir())))
