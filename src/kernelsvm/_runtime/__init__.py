"""What everything else runs on: vector primitives, threads, memory and the cost model."""
