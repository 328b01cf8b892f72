//! Adds the simulated nodes that a system's replicas need to spread.

use crate::cluster::backend::RunningCluster;
use crate::format::system::Manifest;
use crate::support::error::Error;

/// The nodes that were added for one system.
#[derive(Default)]
pub(super) struct Nodes;

impl Nodes {
    pub async fn make_room(&mut self, _: &RunningCluster, _: &[Manifest]) -> Result<(), Error> {
        Ok(())
    }

    pub async fn remove(&mut self, _: &RunningCluster) -> Result<(), Error> {
        Ok(())
    }
}
