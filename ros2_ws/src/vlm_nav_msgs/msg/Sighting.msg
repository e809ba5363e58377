# One object that may be a target, and the evidence for that.
string target
string name                 # what the model calls the object when not prompted with the target
int32[4] box                # x0, y0, x1, y1 in pixels
float32 confidence          # the calibrated probability that it is the target
float32 lift                # log of how much likelier `target` is as its name than for a blank
float32 check               # the probability that the crop holds the target, from attention
float32 agreement           # how well `name` matches `target`, 0 to 1
float32 detector_score      # 0 when the detector has no such class
float32 reliability         # SAE reliability of `name`
float32 attribute_fit 1.0   # how well it fits the colours and materials in `target`
string[] experts            # those that a woven model consulted
float32[] routing           # the router's weight on each
float32[] attention         # on the crop while it was named: a square grid, row by row
float32[] points            # x, y, z of surface samples: metres forward, left and up from the camera
