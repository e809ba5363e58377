# A living room, 5.8 m by 5 m. Positions in metres, headings in degrees; a model faces -y at 0.
# `model` is an id in Sweet Home 3D's catalogues, or one of our own.
walls:
  - [0, 0, 5.8, 0]
  - [5.8, 0, 5.8, 5]
  - [5.8, 5, 0, 5]
  - [0, 5, 0, 0]
start: {x: 2.6, y: 2.3, yaw: 0}
objects:
  - {kind: watering can, model: vlm_nav#watering_can, x: 5.1, y: 1.3, yaw: 80}
  - {kind: plant, model: Scopia#maceta, x: 0.55, y: 4.4}
  - {kind: sofa, model: Blend Swap CC-0#couch, x: 2.9, y: 4.5}
  - {kind: chair, model: Blend Swap CC-BY#chair3, x: 0.5, y: 1.0, yaw: 110}
  - {kind: bookcase, model: Kator Legaz#full-bookcase, x: 5.6, y: 3.3, yaw: -90}
  - {kind: tv stand, model: Blend Swap CC-BY#tvStand, x: 2.6, y: 0.27, yaw: 180}
  - {kind: tv, model: Scopia#tv, x: 2.6, y: 0.27, z: 0.526, yaw: 180}
  - {kind: lamp, model: Scopia#living_lamp, x: 4.5, y: 4.6}
  - {kind: rug, model: Scopia#round-carpet, x: 2.9, y: 3.4}
  - {kind: box, model: Scopia#cardboard-box, x: 5.35, y: 4.55, yaw: 30}
  # Look-alikes: a spout, a handle, or the can's size and shape.
  - {kind: jug, model: Scopia#old_jar, x: 0.35, y: 2.2, yaw: 90}
  - {kind: vase, model: Scopia#jar, x: 3.9, y: 0.3}
  - {kind: fire extinguisher, model: Blend Swap CC-0#fireExtinguisher, x: 0.25, y: 3.2, yaw: 90}
  - {kind: trash can, model: Blend Swap CC-0#dustbin, x: 1.4, y: 0.25}
