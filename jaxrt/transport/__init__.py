"""Light transport, one step of one path at a time."""
