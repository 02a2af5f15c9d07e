# Lanterns through seven rounded blades, with cat's eyes in the corners and a sensor at ISO 3200.
extends: lanterns.yaml
camera:
  f_number: 1.8
  blades: 7
  blade_rotation: 10
  blade_roundness: 0.2
  cats_eye: 0.6
  vignetting: 1
  chromatic_aberration: {longitudinal: 0.04}
  iso: 3200
  shutter: {time: 1/6}
  noise: {full_well: 60000}
