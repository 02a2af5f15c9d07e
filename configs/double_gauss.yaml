# Lanterns through a real 50 mm lens of six elements, wide open.
extends: lanterns.yaml
camera: {lens: {file: assets/double_gauss.dat}, focal_length_mm: null, f_number: null, position: [0, 0.1, 0.5], focus_distance: 0.47}
