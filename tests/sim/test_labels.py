"""Labels for a grounder's boxes, on real renders."""

import json
from collections import Counter

import numpy as np

from sae_perception.evaluation.coco import Coco
from sae_perception.grounding.clusters import depth_clusters
from sae_perception.regions import Box, Region
from sae_perception.weave.syllabus import write_syllabus
from vlm_nav.sim.frames import ROBOT_HEIGHT, shots_of_home
from vlm_nav.sim.homes import generate_home
from vlm_nav.sim.labels import Surfaces, export_frames


class Clusters:
    def propose(self, _image, _nouns, points):
        return depth_clusters(points)


def test_a_true_box_is_its_thing_a_scrap_of_it_a_part_and_an_empty_one_bare_room():
    surfaces, whole, scraps, bare = Surfaces(generate_home(1)), [], Counter(), Counter()
    for shot in shots_of_home(1, ROBOT_HEIGHT, wandering=True):

        def names(box, shot=shot):
            return [seen.kind for seen in surfaces.labelled(shot, [Region(box)])]

        for seen in (seen for seen in shot.visible if seen.is_plain):
            whole.append(names(seen.box) == [seen.kind])
            x, y = np.reshape(seen.box, (2, 2)).mean(axis=0).astype(int)
            if seen.box.area > 100**2:
                scraps.update(names(Box(x - 10, y - 10, x + 10, y + 10)))
        for box in (Box(0, 0, 60, 60), Box(290, 330, 350, 360)):
            if not any(box.shared_area(seen.box) for seen in shot.visible):
                bare.update(names(box))
    assert len(whole) > 10
    assert np.mean(whole) > 0.9
    assert scraps.most_common(1)[0][0] == "part"
    assert bare.keys() == {"wall", "floor"}


def test_proposals_teach_what_is_no_object_without_claiming_it_as_one(tmp_path, data):
    export_frames([1], tmp_path / "homes", Clusters())
    write_syllabus(tmp_path / "train.jsonl", Coco(data), {}, 0, [Coco(tmp_path / "homes")], 2)
    items = map(json.loads, (tmp_path / "train.jsonl").read_text().splitlines())
    said = {turn["value"] for item in items for turn in item["conversations"]}
    assert {"wall", "wall.", "part."} <= said
    assert not {"Is there a wall in the image?", "Is there a part in the image?"} & said
