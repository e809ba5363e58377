# Why the safety gate holds the robot still. Both are empty when it may move.
string latched              # cause of a stop that lasts until `release`
string fault                # an input that is missing or wrong; clears by itself
