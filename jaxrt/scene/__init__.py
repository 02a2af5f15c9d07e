"""What light meets: materials, textures, lights and the sky."""
