camera: {position: [0, 0.6, 4.5], look_at: [0, 0, 1.5], vfov: 40, aperture: 0.25, focus_distance: 3.06}
film: {width: 32, height: 24}
render: {samples: 128, max_bounces: 6}
environment: {type: gradient, bottom: [0.5, 0.5, 0.5], top: [0.25, 0.35, 0.5]}
objects:
  ground: {type: plane, point: [0, -0.5, 0], normal: [0, 1, 0], material: {type: diffuse, color: 0.5}}
  red: {type: sphere, center: [-1.2, 0, 1.5], radius: 0.5, material: {type: diffuse, color: [0.8, 0.15, 0.12]}}
  glass: {type: sphere, center: [0, 0, 1.5], radius: 0.5, material: {type: glass, ior: 1.5}}
  gold: {type: sphere, center: [1.2, 0, 1.5], radius: 0.5, material: {type: metal, color: [0.9, 0.7, 0.3], roughness: 0.3}}
  blue: {type: sphere, center: [-0.9, 0, -0.5], radius: 0.5, material: {type: diffuse, color: [0.15, 0.3, 0.8]}}
  silver: {type: sphere, center: [0.9, 0, -0.5], radius: 0.5, material: {type: metal, color: [0.7, 0.85, 0.75]}}
  orange: {type: sphere, center: [-2.2, 0.2, -4], radius: 0.7, material: {type: diffuse, color: [0.9, 0.45, 0.1]}}
  green: {type: sphere, center: [2.2, 0.2, -4], radius: 0.7, material: {type: diffuse, color: [0.2, 0.7, 0.25]}}
  lamp: {type: sphere, center: [0, 4, 1], radius: 1, material: {type: emissive, radiance: [12, 10, 8]}}
