"""Ordinary English nouns, by sort. Any other noun is taken for the sort of its nearest."""

PEOPLE = """man woman child boy girl baby adult parent player worker rider athlete
    individual crowd spectator customer pedestrian""".split()

THINGS = """animal vehicle fruit vegetable toy bag sign glass board pot pan jar can box
    basket plate tray bucket shirt trousers jacket dress shoe hat helmet glove
    glasses suit uniform tree bush flower grass rock mountain cloud wave snow
    sand water road sidewalk track bridge building house tower roof fence pole
    flag wheel door window wall floor ceiling stairs shelf cabinet counter lamp
    light mirror curtain rug pillow blanket towel picture poster paper screen
    camera machine tool rope stick net bread meat cheese sauce drink hand head
    hair tail wheelchair stand holder rack""".split()

NOT_THINGS = """image photo photograph scene view background foreground center middle side
    left right top bottom front back corner edge distance area space setting
    environment surroundings location place position direction part section
    element detail feature object item subject focus group pair set variety type
    kind number amount size shape color pattern design style texture material
    surface appearance expression atmosphere mood feeling sense presence
    activity action motion moment time day night season weather condition event
    game description analysis context purpose use way mix combination layer line
    row piece contrast lighting shadow reflection text word letter name
    information structure body attention balance posture safety quality
    composition perspective angle frame overview question answer conclusion room
    kitchen city park nature landscape outdoors air age trick serve accent touch
    effect red white blue wood metal""".split()

COLOURS = tuple("black white gray red orange yellow green blue purple pink brown".split())
MATERIALS = ("wood", "metal", "plastic", "glass", "leather", "fabric", "wicker", "cardboard")

_SAME = """trash can, bin, garbage can, dustbin, wastebasket, rubbish bin; backpack, rucksack,
    knapsack; oven, stove, cooker; bookcase, bookshelf; sofa, couch, settee; tv, television, telly;
    toilet, loo, lavatory; sink, basin, washbasin; faucet, tap; wardrobe, armoire; crib, cot;
    dresser, chest of drawers; nightstand, bedside table; vacuum cleaner, hoover; flashlight, torch;
    stroller, pram, pushchair; washing machine, washer; bucket, pail; curtain, drape; rug, carpet;
    ottoman, pouffe, footstool; sweater, jumper; sneaker, trainer; wrench, spanner; diaper, nappy;
    stairs, staircase; comforter, duvet; outlet, socket; shopping cart, trolley; bathtub, bath"""
OTHER_NAMES = {
    name: names
    for group in _SAME.split(";")
    for names in [tuple(" ".join(name.split()) for name in group.split(","))]
    for name in names
}
"""Names for one household thing, which a sentence encoder would take for different things."""
WALL, FLOOR, PART = "wall", "floor", "part"
"""What a trained model calls a region that is no object, or too little of one to tell."""
