//! Where the server's run stands, as far as its stream has told.

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Phase {
    #[default]
    Idle,
    /// We have posted a message or an answer, and `agent_start` has yet to come.
    Starting,
    /// Between `agent_start` and `agent_end`. An approval prompt does not end it.
    Running,
    /// We have stopped or left the run, so what remains of it is dropped.
    Stopping,
    /// The same, and we have posted the next message already.
    Restarting,
}

impl Phase {
    pub fn is_running(self) -> bool {
        self == Self::Running || self.is_stopping()
    }

    pub fn is_stopping(self) -> bool {
        matches!(self, Self::Stopping | Self::Restarting)
    }

    pub fn awaits_start(self) -> bool {
        matches!(self, Self::Starting | Self::Restarting)
    }

    /// One of our runs begins.
    pub fn begun(self, is_posted: bool) -> Self {
        match (self, is_posted) {
            (Self::Running, _) => Self::Running,
            (Self::Idle | Self::Starting, true) => Self::Starting,
            (Self::Idle | Self::Starting, false) => Self::Idle,
            (Self::Stopping | Self::Restarting, true) => Self::Restarting,
            (Self::Stopping | Self::Restarting, false) => Self::Stopping,
        }
    }

    /// The server's run is over. One that we have asked for is still to come.
    pub fn ended(self) -> Self {
        if self.awaits_start() { Self::Starting } else { Self::Idle }
    }
}
