"""The hardware side of the toy engine: a whole row a clock."""

from amaranth.hdl import Cat, Module, Mux

from svmgate.hdl.core import Core
from svmgate.hdl.decide import AtOnce, class_index, decide
from svmgate.hdl.parts.costs import Cost
from svmgate.hdl.parts.pipeline import Pipeline, stalled
from svmgate.hdl.parts.probes import Bit, Probe
from svmgate.models.packing import Packing


class StumpCore(Core):
    def __init__(self, model):
        self.machine, packing = model.machine, Packing(model.schema, len(model.schema.features))
        super().__init__(packing, class_index(self.machine.classes), interval=1, deadline=16)

    def estimate(self, fabric):
        return Cost(2 * len(self.machine.stumps)).estimate(fabric, self.interval)

    def read_scores(self, samples):
        return dict(enumerate(samples[0].T))

    def elaborate(self, platform):
        m, votes = Module(), []
        for index, threshold, below, above in self.machine.stumps.tolist():
            field, start = self.packing.schema.features[index], self.packing.place(index)[1]
            level = self.i.p.data[start : start + field.width] ^ -field.low
            votes.append(Mux(level >= threshold, above, below))
        pipe = Pipeline(stalled(m, "stages", self.i.ready), valid=self.i.valid)
        counts = [sum(Cat(vote == label for vote in votes)) for label in range(self.machine.classes)]
        scores = pipe.cut_all("score", counts)
        self.probes = [Probe([Bit(self.i.ready), Bit(pipe.tags["valid"])], scores)]
        answer = decide(AtOnce(pipe, scores), self.machine.rule)
        m.d.comb += [self.o.p.data.eq(answer), self.o.p.last.eq(1), self.o.valid.eq(pipe.tags["valid"])]
        m.d.comb += self.i.ready.eq(self.o.ready | ~self.o.valid)
        self.latency = pipe.delay
        return m
