# The wordings from which episodes are made. Only the simulator and the scorer read this.
single: [go to the A, find the A, take me to the A, "where is the A?", "could you walk over to the A, please"]
sequence:
  - go to the A and then to the B
  - before you go to the B, visit the A
  - find the B after you have been to the A
  - first the A, then the B
relation: [go to the A next to the B, find the A that is beside the B, walk to the A by the B]
# Each with the kinds that meet it.
needs:
  I'm thirsty: [refrigerator, sink]
  I'm hungry: [refrigerator, oven]
  I am so tired, I need to lie down: [bed, sofa]
  there is a fire!: [fire extinguisher]
  I need to do the laundry: [washing machine]
  I want something to read: [bookcase]
  I want to watch the news: [tv]
  I need to throw this away: [trash can]
  I need to wash my hands: [sink]
