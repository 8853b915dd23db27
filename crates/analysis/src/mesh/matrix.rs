//! A value for each ordered pair of hosts, and the parts of a cluster that a fault can be in.

/// The places of a sender and a receiver in a mesh's hosts.
pub type Cell = (usize, usize);

#[derive(Debug, Clone)]
pub(super) struct Matrix<T> {
    pub hosts: usize,
    cells: Vec<Option<T>>,
}

impl<T: Copy> Matrix<T> {
    pub fn new(hosts: usize, values: impl IntoIterator<Item = (Cell, T)>) -> Self {
        let mut matrix = Self { hosts, cells: vec![None; hosts * hosts] };
        values.into_iter().for_each(|(cell, value)| matrix.set(cell, Some(value)));
        matrix
    }

    pub fn get(&self, (from, to): Cell) -> Option<T> {
        self.cells[from * self.hosts + to]
    }

    pub fn set(&mut self, (from, to): Cell, value: Option<T>) {
        self.cells[from * self.hosts + to] = value;
    }

    pub fn iter(&self) -> impl Iterator<Item = (Cell, T)> + Clone {
        let cell = |index: usize| (index / self.hosts, index % self.hosts);
        self.cells
            .iter()
            .enumerate()
            .filter_map(move |(index, value)| Some((cell(index), (*value)?)))
    }

    pub fn within(&self, place: &Place) -> Vec<(Cell, T)> {
        let known = |cell| Some((cell, self.get(cell)?));
        place.cells(self.hosts).into_iter().filter_map(known).collect()
    }

    pub fn map<U: Copy>(&self, convert: impl Fn(Cell, T) -> Option<U>) -> Matrix<U> {
        let values = self.iter().filter_map(|(cell, value)| Some((cell, convert(cell, value)?)));
        Matrix::new(self.hosts, values)
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) enum Place {
    Sender(usize),
    Receiver(usize),
    /// From one group of hosts to another.
    Link(Vec<usize>, Vec<usize>),
    Pair(Cell),
}

impl Place {
    pub fn of_hosts(hosts: usize) -> impl Iterator<Item = Self> {
        (0..hosts).flat_map(|host| [Self::Sender(host), Self::Receiver(host)])
    }

    /// Each way between each two of `groups`.
    pub fn links(groups: &[Vec<usize>]) -> impl Iterator<Item = Self> {
        groups.iter().flat_map(move |from| {
            let others = groups.iter().filter(move |to| *to != from);
            others.map(|to| Self::Link(from.clone(), to.clone()))
        })
    }

    pub fn is_pair(&self) -> bool {
        matches!(self, Self::Pair(_))
    }

    pub fn is_link(&self) -> bool {
        matches!(self, Self::Link(..))
    }

    pub fn cells(&self, hosts: usize) -> Vec<Cell> {
        let others = |host: usize| (0..hosts).filter(move |other| *other != host);
        match self {
            Self::Sender(from) => others(*from).map(|to| (*from, to)).collect(),
            Self::Receiver(to) => others(*to).map(|from| (from, *to)).collect(),
            Self::Link(senders, receivers) => {
                senders.iter().flat_map(|from| receivers.iter().map(|to| (*from, *to))).collect()
            }
            Self::Pair(cell) => vec![*cell],
        }
    }
}

/// For each cell, the index of the first of `places` that holds it.
pub(super) fn cover<'a>(hosts: usize, places: impl Iterator<Item = &'a Place>) -> Matrix<usize> {
    let each = places
        .enumerate()
        .flat_map(|(index, place)| place.cells(hosts).into_iter().map(move |cell| (cell, index)));
    Matrix::new(hosts, each.collect::<Vec<_>>().into_iter().rev())
}
