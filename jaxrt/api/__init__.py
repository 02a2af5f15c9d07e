"""The public interface: scenes, and rendering them."""
