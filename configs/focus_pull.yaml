# A sweep: the focus glides from the front row of spheres to the back, as a GIF.
scene: depth_of_field.yaml
set: {film.scale: 0.4, render.samples: 64}
animate:
  frames: 24
  fps: 12
  ease: true
  values:
    camera.focus_distance: {from: 3.06, to: 8.5, spacing: inverse}
