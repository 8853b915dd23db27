//! Who runs against whom, with which flags, and for which target.

use crate::{
    Pair,
    race::{Entry, Race, Score},
    ratio::Target::{AtLeast, Under},
};
use lab::{
    Goodput,
    bench::{Load, Options, Protocol, Tool},
};

pub struct Cases<'a> {
    pub options: &'a Options,
    pub goodput: &'a Goodput,
}

/// Plain reads and writes at both ends.
fn copying(load: Load) -> Load {
    Load { client_flags: "--copy", server_flags: "--copy", ..load }
}

impl Cases<'_> {
    fn ours(&self, protocol: Protocol) -> Tool {
        Tool::Goodput(self.goodput.clone(), protocol)
    }

    /// The newest iperf3 at hand, with the flags that make its TCP fastest.
    fn best_iperf3(&self, load: Load) -> (Tool, Load) {
        match self.options.newer_iperf3() {
            Some(newer) => (newer, Load { client_flags: "-Z --skip-rx-copy -l 1M", ..load }),
            None => (Tool::iperf3(), Load { client_flags: "-Z -l 1M", ..load }),
        }
    }

    /// iperf3, iperf2 and nuttcp likewise.
    fn enter_best<'a>(&self, race: &mut Race<'a>, load: Load, pair: &'a Pair) -> [Entry; 3] {
        let (iperf2, server_flags) = match self.options.newer_iperf2() {
            Some(newer) => (newer, "-l 1M --skip-rx-copy"),
            None => (Tool::iperf2(), "-l 1M"),
        };
        let nuttcp = self.options.newer_nuttcp().unwrap_or_else(Tool::nuttcp);
        [
            self.best_iperf3(load),
            (iperf2, Load { client_flags: "-l 1M", server_flags, ..load }),
            (nuttcp, Load { client_flags: "-l1m", ..load }),
        ]
        .map(|(tool, load)| race.enter(tool, load, pair))
    }

    pub fn one_stream<'a>(&self, pair: &'a Pair) -> Race<'a> {
        let (mut race, load) = (Race::new(Score::Gigabits), Load::default());
        let ours = [
            (Protocol::Iperf3, Tool::iperf3(), self.options.newer_iperf3()),
            (Protocol::Iperf2, Tool::iperf2(), self.options.newer_iperf2()),
            (Protocol::Nuttcp, Tool::nuttcp(), self.options.newer_nuttcp()),
        ]
        .map(|(protocol, installed, newer)| {
            let ours = race.enter(self.ours(protocol), load, pair);
            for peer in [installed].into_iter().chain(newer) {
                let theirs = race.enter(peer, load, pair);
                race.compare(ours, &[theirs], Some(AtLeast(1.8)));
            }
            ours
        });
        for (ours, best) in ours.into_iter().zip(self.enter_best(&mut race, load, pair)) {
            race.compare(ours, &[best], Some(AtLeast(1.1)));
        }
        let plain = race.enter(self.ours(Protocol::Iperf3), copying(load), pair);
        race.compare(ours[0], &[plain], None);
        race
    }

    pub fn many_streams<'a>(&self, streams: u16, pair: &'a Pair) -> Race<'a> {
        let mut race = Race::new(Score::Gigabits);
        let load = Load { streams: Some(streams), ..Load::default() };
        let ours = race.enter(self.ours(Protocol::Iperf3), load, pair);
        let peers = self.enter_best(&mut race, load, pair);
        race.compare(ours, &peers, Some(AtLeast(1.1)));
        race
    }

    pub fn cost<'a>(&self, shaped: &'a Pair) -> Race<'a> {
        let (mut race, load) = (Race::new(Score::Cost), Load::default());
        let ours = race.enter(self.ours(Protocol::Iperf3), load, shaped);
        let (best, best_load) = self.best_iperf3(load);
        for (peer, load, max) in [(Tool::iperf3(), load, 0.5), (best, best_load, 1.0)] {
            let theirs = race.enter(peer, load, shaped);
            race.compare(ours, &[theirs], Some(Under(max)));
        }
        race
    }

    /// `over_plain` is the target against an iperf3 that sends datagrams singly.
    pub fn udp<'a>(&self, bytes: u32, over_plain: f64, pairs: [&'a Pair; 2]) -> Race<'a> {
        let [batched, unbatched] = pairs;
        let mut race =
            Race::new(if bytes < 1000 { Score::MillionDatagrams } else { Score::Gigabits });
        let load = Load { datagram_bytes: Some(bytes), ..Load::default() };
        // goodput asks for such buffers by itself.
        let large_buffers = Load { buffer_bytes: Some(4 << 20), ..load };
        let gsro = |race: &mut Race<'a>, pair| {
            let load = Load { client_flags: "--gsro", ..large_buffers };
            Vec::from_iter(self.options.newer_iperf3().map(|newer| race.enter(newer, load, pair)))
        };

        let ours = race.enter(self.ours(Protocol::Iperf3), load, batched);
        let iperf3 = race.enter(Tool::iperf3(), large_buffers, batched);
        race.compare(ours, &[iperf3], Some(AtLeast(over_plain)));
        let newer = gsro(&mut race, batched);
        race.compare(ours, &newer, Some(AtLeast(1.1)));

        // A veth pair never splits a batch, so these show what each datagram costs on its own.
        let ours = race.enter(self.ours(Protocol::Iperf3), load, unbatched);
        let plain = race.enter(self.ours(Protocol::Iperf3), copying(load), unbatched);
        let singly = [
            Tool::iperf3(),
            self.options.newer_iperf2().unwrap_or_else(Tool::iperf2),
            self.options.newer_nuttcp().unwrap_or_else(Tool::nuttcp),
        ]
        .map(|peer| race.enter(peer, large_buffers, unbatched));
        let all = [&singly[..], &gsro(&mut race, unbatched)].concat();
        race.compare(ours, &all, Some(AtLeast(1.2)));
        race.compare(plain, &singly, Some(AtLeast(1.0)));
        race
    }

    /// goodput at one end and iperf3 at the other, beside iperf3 at both.
    pub fn mixed<'a>(&self, datagram_bytes: Option<u32>, pair: &'a Pair) -> Race<'a> {
        let (mut race, load) =
            (Race::new(Score::Gigabits), Load { datagram_bytes, ..Load::default() });
        for peer in [Tool::iperf3()].into_iter().chain(self.options.newer_iperf3()) {
            let (alone, ours) = (race.enter(peer.clone(), load, pair), self.ours(Protocol::Iperf3));
            for tools in [[ours.clone(), peer.clone()], [peer, ours]] {
                let mixed = race.enter_both(tools, load, pair);
                race.compare(mixed, &[alone], Some(AtLeast(1.0)));
            }
        }
        race
    }
}
