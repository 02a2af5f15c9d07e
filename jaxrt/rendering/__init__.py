"""From single paths to whole pictures: the wavefront loop and its driver."""
