# Which of several things of one name a step means. Each field may be empty.
string relation             # near, not-near, on, under, left, right, nearest or farthest
string anchor               # the other thing; without one, the relation is to the start
string unlike               # an adjective that must not fit
