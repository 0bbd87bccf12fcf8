"""When a job is due: what its slots wait for, and what clocks and zones do to them."""
