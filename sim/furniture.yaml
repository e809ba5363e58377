# What generated homes are furnished with: each kind's rooms, and its models in Sweet Home 3D's
# catalogues. `coco` says whether it is one of COCO's classes; `stand` is a kind that it rests on;
# `also` gives other names; what is `painted` comes in plain colours too.
backpack: {coco: true, painted: true, also: [rucksack], rooms: [bedroom, office, living room], models: [Blend Swap CC-BY#backpack]}
bed:
  coco: true
  rooms: [bedroom]
  models: [Blend Swap CC-0#bed1, Blend Swap CC-0#bed2, Scopia#bed1, Scopia#children_bed]
bicycle: {coco: true, also: [bike], rooms: [office, living room], models: [Scopia#bicycle, Blend Swap CC-BY#bike]}
bookcase:
  also: [bookshelf]
  rooms: [living room, office, bedroom]
  models: [Kator Legaz#full-bookcase, Blend Swap CC-0#bookcase, Blend Swap CC-BY#bookcase]
box: {painted: true, rooms: [office, kitchen, bedroom, bathroom], models: [Scopia#cardboard-box, Scopia#open-cardboard-box]}
broom: {rooms: [kitchen, bathroom], models: [Scopia#broom]}
chair:
  painted: true
  coco: true
  rooms: [living room, kitchen, office, bedroom, bathroom]
  models: [Blend Swap CC-BY#chair3, Blend Swap CC-0#oakChair, Scopia#chair, Kator Legaz#dining-chair, Scopia#office_chair]
fire extinguisher: {rooms: [kitchen, office], models: [Blend Swap CC-0#fireExtinguisher]}
guitar: {rooms: [living room, bedroom], models: [Blend Swap CC-0#electricGuitar]}
ladder: {rooms: [office, kitchen, bathroom], models: [Scopia#step-ladder-metal, Scopia#step-ladder-wood]}
lamp: {rooms: [living room, bedroom, office], models: [Scopia#living_lamp, Scopia#little_lamp3, Scopia#livingroom_lamp1]}
oven: {coco: true, also: [stove], rooms: [kitchen], models: [Blend Swap CC-BY#largeStove, Blend Swap CC-0#oven]}
piano: {rooms: [living room], models: [Blend Swap CC-BY#piano]}
plant:
  also: [potted plant]
  coco: true
  rooms: [living room, kitchen, office, bedroom, bathroom]
  models: [Scopia#maceta, Scopia#ficus, Blend Swap CC-0#decorativePlant, Blend Swap CC-BY#mediumIndoorPlant]
refrigerator:
  also: [fridge]
  coco: true
  rooms: [kitchen]
  models: [Kator Legaz#fridge, Blend Swap CC-0#refrigerator, Blend Swap CC-0#largeFridge]
sink: {coco: true, rooms: [bathroom], models: [Blend Swap CC-0#washbasin, Blend Swap CC-BY#washbasin_jay_hardy]}
sofa:
  also: [couch]
  painted: true
  coco: true
  rooms: [living room]
  models: [Blend Swap CC-0#couch, Scopia#beige_sofa_2seats, Scopia#leather_sofa, Blend Swap CC-BY#sofa2]
suitcase: {coco: true, painted: true, rooms: [bedroom, office], models: [Blend Swap CC-BY#suitcase, Blend Swap CC-0#briefcase]}
table:
  coco: true
  rooms: [kitchen, office, living room]
  models: [Scopia#white_kitchen_table, Scopia#table4, Blend Swap CC-BY#table, Scopia#coffee_table]
teddy bear: {coco: true, rooms: [bedroom, living room], models: [Blend Swap CC-0#teddyBear]}
toilet:
  coco: true
  rooms: [bathroom]
  models: [Blend Swap CC-0#toiletsUnit, Blend Swap CC-BY#modernToilet, Blend Swap CC-BY#toilets_unit_jay_hardy]
trash can:
  also: [bin, garbage can]
  painted: true
  rooms: [kitchen, bathroom, office]
  models: [Blend Swap CC-0#dustbin, Kator Legaz#bullet-trash-can]
tv: {coco: true, also: [television], rooms: [living room, bedroom], stand: tv stand, models: [Scopia#tv, Blend Swap CC-0#led_tv]}
tv stand: {rooms: [], models: [Blend Swap CC-BY#tvStand]}
vase: {coco: true, painted: true, rooms: [living room, bedroom, bathroom], models: [Scopia#jar, Scopia#vase3]}
washing machine:
  rooms: [bathroom, kitchen]
  models: [Blend Swap CC-BY#washing_machine, Scopia#clothes_washing_machine]
watering can: {rooms: [kitchen, living room, bathroom], models: [vlm_nav#watering_can]}
wheelchair: {rooms: [bedroom, living room, bathroom], models: [Blend Swap CC-BY#wheelchair]}

# Clutter belongs to no room, and is never asked for.
ball: {clutter: true, models: [Blend Swap CC-0#basketball, Blend Swap CC-BY#ballonFoot]}
basket: {clutter: true, models: [Scopia#shopping-basket]}
cabinet:
  clutter: true
  models: [Blend Swap CC-0#drawersCabinet, Kator Legaz#filing-cabinet, Blend Swap CC-0#bedsideTable2]
cone: {clutter: true, models: [Scopia#cone]}
fan: {clutter: true, models: [Blend Swap CC-0#tableFan]}
firewood: {clutter: true, models: [Scopia#wood_logs]}
radiator: {clutter: true, models: [Blend Swap CC-0#radiator3]}
rocking horse: {clutter: true, models: [Blend Swap CC-0#caballito]}
speaker: {clutter: true, models: [Blend Swap CC-0#speaker2, Blend Swap CC-0#speaker3]}
water cooler: {clutter: true, models: [Scopia#water_cooler]}
