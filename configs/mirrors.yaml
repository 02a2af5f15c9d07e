# Reflected caustics: a curve of small mirrors folds low sunlight into a cusp.
camera: {position: [-1.6, 2.9, 2.6], look_at: [0.25, 0, 0], vfov: 33, aperture: 0.03}
film: {width: 800, height: 500}
render: {samples: 64, max_bounces: 6}
environment: {type: gradient, bottom: 0, top: [0.05, 0.07, 0.12]}
materials:
  brass: {type: metal, color: [0.95, 0.75, 0.4]}
lights:
  sun: {type: directional, direction: [1, -0.33, 0], irradiance: [1.5, 1.4, 1.2]}
objects:
  floor: {type: plane, point: [0, 0, 0], normal: [0, 1, 0], material: {type: diffuse, color: 0.55}}
  m0: {type: quad, corner: [0.105, 0, -0.995], edge_u: [0.204, 0, 0.044], edge_v: [0, 0.3, 0], material: brass}
  m1: {type: quad, corner: [0.309, 0, -0.951], edge_u: [0.191, 0, 0.085], edge_v: [0, 0.3, 0], material: brass}
  m2: {type: quad, corner: [0.5, 0, -0.866], edge_u: [0.169, 0, 0.123], edge_v: [0, 0.3, 0], material: brass}
  m3: {type: quad, corner: [0.669, 0, -0.743], edge_u: [0.14, 0, 0.155], edge_v: [0, 0.3, 0], material: brass}
  m4: {type: quad, corner: [0.809, 0, -0.588], edge_u: [0.105, 0, 0.181], edge_v: [0, 0.3, 0], material: brass}
  m5: {type: quad, corner: [0.914, 0, -0.407], edge_u: [0.064, 0, 0.199], edge_v: [0, 0.3, 0], material: brass}
  m6: {type: quad, corner: [0.978, 0, -0.208], edge_u: [0.022, 0, 0.208], edge_v: [0, 0.3, 0], material: brass}
  m7: {type: quad, corner: [1, 0, 0], edge_u: [-0.022, 0, 0.208], edge_v: [0, 0.3, 0], material: brass}
  m8: {type: quad, corner: [0.978, 0, 0.208], edge_u: [-0.064, 0, 0.199], edge_v: [0, 0.3, 0], material: brass}
  m9: {type: quad, corner: [0.914, 0, 0.407], edge_u: [-0.105, 0, 0.181], edge_v: [0, 0.3, 0], material: brass}
  m10: {type: quad, corner: [0.809, 0, 0.588], edge_u: [-0.14, 0, 0.155], edge_v: [0, 0.3, 0], material: brass}
  m11: {type: quad, corner: [0.669, 0, 0.743], edge_u: [-0.169, 0, 0.123], edge_v: [0, 0.3, 0], material: brass}
  m12: {type: quad, corner: [0.5, 0, 0.866], edge_u: [-0.191, 0, 0.085], edge_v: [0, 0.3, 0], material: brass}
  m13: {type: quad, corner: [0.309, 0, 0.951], edge_u: [-0.204, 0, 0.044], edge_v: [0, 0.3, 0], material: brass}
