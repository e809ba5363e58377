# What benchmarks/episodes.py runs in the demo room. A seed picks the start pose.
water the plant: {expect: [watering can, plant], seeds: [0, 1001, 1002]}
go to the chair and then to the fire extinguisher: {expect: [chair, fire extinguisher], seeds: [0, 1003, 1004]}
go to the sofa: {expect: [sofa], seeds: [0, 1005, 1006]}
go to the toilet: {expect: [toilet], seeds: [1007]}
find the backpack: {expect: [backpack], seeds: [1008]}
