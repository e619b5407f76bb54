"""One module a topic: what the rules about ranks, samplers, queues and copies ask the engine."""
