//! A server of several processes.

use std::process::Command;

use serde_json::Value;

use super::rig::{Served, Site, Starting, WEIR, eventually};
use crate::cli::cluster::free_hosts;

/// Makes the command that runs weir as the process with an index.
pub type Launcher<'a> = &'a dyn Fn(&Site, usize) -> Command;

pub struct Fleet<'a> {
    site: &'a Site,
    launcher: Launcher<'a>,
    flags: Vec<String>,
    pub processes: Vec<Served>,
}

pub fn on_loopback(site: &Site, _: usize) -> Command {
    site.command(WEIR)
}

impl<'a> Fleet<'a> {
    /// Starts so many processes on loopback.
    pub fn local(site: &'a Site, processes: usize, flags: &[&str]) -> Fleet<'a> {
        Fleet::start(site, &on_loopback, &free_hosts(processes), flags)
    }

    /// Starts the same command for each host, last process first, and waits until the cluster is whole.
    pub fn start(site: &'a Site, launcher: Launcher<'a>, hosts: &str, flags: &[&str]) -> Fleet<'a> {
        let flags = flags.iter().chain(&["--hosts", hosts]).map(|flag| flag.to_string()).collect();
        let mut fleet = Fleet { site, launcher, flags, processes: Vec::new() };
        let starting: Vec<_> = (0..hosts.split(',').count()).rev().map(|process| fleet.launch(process)).collect();
        fleet.processes = starting.into_iter().rev().map(|starting| starting.listening().unwrap()).collect();
        fleet.await_health(200);
        fleet
    }

    fn launch(&self, process: usize) -> Starting {
        let index = process.to_string();
        let flags: Vec<_> = self.flags.iter().map(String::as_str).chain(["--process", &index]).collect();
        Starting::new((self.launcher)(self.site, process), &flags)
    }

    pub fn kill(&mut self, process: usize) {
        let child = &mut self.processes[process].child;
        child.kill().and_then(|()| child.wait()).unwrap();
    }

    /// Starts a process that has ended.
    pub fn revive(&mut self, process: usize) {
        self.processes[process] = self.launch(process).listening().unwrap();
    }

    /// What process 0 says of its health, once that has a status.
    #[track_caller]
    pub fn await_health(&self, status: u16) -> Value {
        let reply = eventually(|| Some(self.get("/healthz")).filter(|reply| reply.status == status));
        serde_json::from_str(&reply.text).unwrap()
    }
}

impl std::ops::Deref for Fleet<'_> {
    type Target = Served;

    /// Process 0.
    fn deref(&self) -> &Served {
        &self.processes[0]
    }
}
