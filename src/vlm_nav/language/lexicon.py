"""Ordinary English words, by sort. An unlisted noun is taken for the sort of its nearest."""

from sae_perception.vocabulary import COLOURS


def _words(text: str) -> tuple[str, ...]:
    return tuple(word.replace("_", " ") for word in text.split())


FURNISHINGS = _words("""armchair bathtub bed bench bookcase cabinet chair closet coffee_machine
    computer counter cupboard desk dishwasher door dresser dryer fan fire_extinguisher fireplace
    freezer heater kettle ladder lamp microwave mirror oven piano plant printer radiator
    refrigerator shower sink sofa stairs stool stove table toaster toilet trash_can tv
    vacuum_cleaner wardrobe washing_machine window""")
BELONGINGS = _words("""aquarium backpack bag ball basket battery bicycle blanket blender book boot
    bottle bowl box broom bucket cable cage camera candle charger clock coat crib cup curtain
    cushion doll drawer first_aid_kit flashlight flower guitar hammer hat hose iron jacket jar key
    keyboard knife laptop light_switch mat medicine mop mug newspaper outlet painting pan pen phone
    picture pillow plate pot rack radio remote router rug scissors screwdriver shelf shoe soap
    speaker sponge suitcase teddy_bear thermostat tissue toolbox toothbrush towel toy treadmill
    umbrella vase wallet watering_can wheelchair""")
OTHER_THINGS = _words("""animal appliance bread car cat container dog fence fruit furniture gate
    machine statue tool tree wall""")
ROOMS = _words("""attic balcony basement bathroom bedroom corridor dining_room garage garden hall
    hallway home house kitchen living_room lounge office room apartment flat""")
NOT_THINGS = _words("""adventure afternoon answer attention beginning bit boss break buddy business
    chance check cheers circuit corner course day dear destination detour dinner direction distance
    dude end errand evening everything fact favour favor feeling floor friend fun glance goal god
    goodness guest guy haha hand help hour hurry idea inspection instruction issue job joke journey
    kid kind life line list location look loop lot love luck lunch man mate matter meeting mess
    middle mind minute mission moment money month mood morning name news night noise number order
    pal path patrol peek people place plan point position priority problem question reason rest
    robot round route sake schedule second sense sequence side sight situation song sort spot start
    step stop story stroll stuff target task thanks thing time today tomorrow tonight tour traffic
    trip turn visit walk way weather week weekend while word work world year yesterday moon sky
    country sentence language message music movie baby email nap
    sleep caffeine drink food snack exercise headache
    flip trick mother father husband wife son daughter grandson granddaughter neighbour neighbor
    leg arm foot stomach tummy nose eye throat hair tooth paw tail sweat percent figure fortune
    match""")

HUES = frozenset((*COLOURS, "grey", "beige", "silver"))

DETERMINERS = frozenset(
    _words("""a an the my your our his her their some that this these those any
    another each every either whichever whatever both two three four several""")
)
PREPOSITIONS = frozenset(
    _words("""about above across against along alongside among around as at
    atop behind below beneath beside besides between beyond by down except for from in inside into
    like near nearby of off on onto opposite out outside over past than through to toward towards
    under underneath up upon via with within without""")
)
_OTHERS = _words("""after afterwards again ahead all already also although always am and anyway
    anything anywhere apart are asap away back be because been before being but could did do does
    else even ever finally first firstly followed had has have he hello here hers hey hi him how i
    if immediately instead is it its itself just last lastly later let may maybe me might mine must
    myself never next no nor not nothing now oh ok okay once only or please prior quick quickly
    rather really second secondly shall she should since so somebody someone something somewhere
    soon sorry still straight sure thank thanks them then there they third though till today too
    unless until us very was we well were what when whenever where wherever whether which while who
    why will would yeah yes yet you yours yourself adjacent close closer bye""")
FUNCTION_WORDS = DETERMINERS | PREPOSITIONS | frozenset(_OTHERS)

MOTION = _words("""go walk head move come find visit navigate approach proceed run trot wander
    stroll attend git amble saunter scurry dash march mosey toddle venture relocate scout advance
    shuffle seek locate search hunt look check inspect see spot reach get make take lead guide show
    stand wait stop park drop pop swing pass travel continue hurry nip scoot meet fetch bring grab
    try hit position escort track patrol start begin finish end stay sit choose pick point
    report""")
"""Verbs whose object may be a place to go to, with no tool needed."""
BEYOND_A_ROBOT = _words("""add bake book buy calculate call cancel compose convert cook count dance
    define describe dial download draw drive email explain fly jump lend message multiply name order
    pay phone play pronounce recite recommend remind say schedule sell send set sing solve speak
    spell summarise summarize swim teach tell text tie translate write climb""")
"""Verbs that walking somewhere does not begin to carry out."""
CARRYING = _words("""put carry take bring toss throw hang place move deliver drop return load stick
    pop leave set chuck stow""")
SHORTHAND = {
    **dict.fromkeys(_words("um umm uh uhh er erm hmm ah lol haha omg oi yo btw tbh kindly"), ""),
    **dict.fromkeys(_words("cheers mate buddy doggy doggo dawg comma"), ","),
    **dict.fromkeys(("pls", "plz"), "please"),
    **dict.fromkeys(("thx", "ty", "thanx"), "thanks"),
    **{"u": "you", "ya": "you", "ur": "your", "b4": "before", "n": "and", "&": "and", "teh": "the"},
    **{"da": "the", "tha": "the", "wanna": "want to", "gonna": "going to", "gotta": "need to"},
    **{"goto": "go to", "im": "i'm", "dont": "don't", "cant": "can't", "wheres": "where's"},
}
