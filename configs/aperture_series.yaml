# A sweep: the same exposure at four stops.
scene: lanterns.yaml
set: {film.scale: 0.5, camera.blades: 6, camera.iso: 3200}
zip:
  camera.f_number: [1.4, 2.8, 5.6, 11]
  camera.shutter.time: [1/15, 1/4, 1, 4]
