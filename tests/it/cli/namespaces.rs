//! Faults between hosts that are network namespaces, joined by a bridge in another. Nothing leaves them.

use std::process::{Child, Command, Stdio};

use super::Folder;
use super::cluster::{freeze, kill, survives};
use crate::server::outages::{self, Fault};
use crate::server::rig::WEIR;

const HOSTS: usize = 3;

/// Holds the name of the network for a test that has been started on its first host.
const INSIDE: &str = "TEST_NETWORK";

/// The namespaces, which are removed when this is dropped.
struct Network(String);

fn ip(arguments: &str) -> bool {
    Command::new("ip").args(arguments.split_whitespace()).status().unwrap().success()
}

impl Network {
    fn new(purpose: &str) -> Network {
        let network = Network(format!("weir-{purpose}-{}", std::process::id()));
        let switch = &network.0;
        let mut steps = vec![format!("netns add {switch}"), format!("-n {switch} link add name switch up type bridge")];
        for index in 0..HOSTS {
            let host = network.host(index);
            steps.extend([
                format!("netns add {host}"),
                format!("-n {switch} link add name port{index} up master switch type veth peer name wire netns {host}"),
                format!("-n {host} address add {}/24 dev wire", Network::address(index)),
                format!("-n {host} link set wire up"),
                format!("-n {host} link set lo up"),
            ]);
        }
        steps.iter().for_each(|step| assert!(ip(step), "ip {step}"));
        network
    }

    fn host(&self, index: usize) -> String {
        format!("{}-{index}", self.0)
    }

    fn address(index: usize) -> String {
        format!("192.0.2.{}", index + 1)
    }

    fn hosts(processes: usize) -> String {
        (0..processes).map(|index| Network::address(index) + ":7440").collect::<Vec<_>>().join(",")
    }

    fn connect(&self, index: usize, connected: bool) {
        let state = if connected { "master switch" } else { "nomaster" };
        assert!(ip(&format!("-n {} link set port{index} {state}", self.0)));
    }

    /// Makes a command for `ip` run a program on a host.
    fn on_host(&self, mut command: Command, index: usize, program: impl AsRef<std::ffi::OsStr>) -> Command {
        command.args(["netns", "exec", &self.host(index)]).arg(program).env("WEIR_CLUSTER_SECRET", "test");
        command
    }

    fn start(&self, folder: &Folder, flags: &str, processes: usize) -> Vec<Child> {
        let hosts = Network::hosts(processes);
        let start = |index| {
            let mut command = self.on_host(Command::new("ip"), index, WEIR);
            command.args(format!("run {flags} --workers 1 --hosts {hosts} --process {index}").split_whitespace());
            command.current_dir(folder.path()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
        };
        (0..processes).map(start).collect()
    }
}

impl Drop for Network {
    fn drop(&mut self) {
        (0..HOSTS)
            .map(|index| self.host(index))
            .chain([self.0.clone()])
            .for_each(|name| _ = ip(&format!("netns delete {name}")));
    }
}

#[test]
#[ignore = "needs root and iproute2"]
fn a_kill_a_freeze_and_a_partition_change_no_output() {
    let network = Network::new("run");
    let cut_off = |_: &mut Child| network.connect(2, false);
    let faults = [(2, &kill as _, "gone"), (2, &freeze as _, "silent"), (3, &cut_off as _, "silent")];
    survives(|folder, flags, processes| network.start(folder, flags, processes), &faults);
}

/// The clients must be on the host of process 0, so the test starts itself again there.
#[test]
#[ignore = "needs root and iproute2"]
fn a_server_outlasts_a_kill_a_freeze_and_a_partition() {
    let Ok(name) = std::env::var(INSIDE) else {
        let (network, test) = (Network::new("serve"), std::thread::current().name().unwrap().to_owned());
        let mut inside = network.on_host(Command::new("ip"), 0, std::env::current_exe().unwrap());
        let ended = inside.args([&test, "--exact", "--ignored"]).env(INSIDE, &network.0).output().unwrap();
        let report = String::from_utf8_lossy(&ended.stdout);
        return assert!(report.contains("ok. 1 passed"), "{report}");
    };
    let network = std::mem::ManuallyDrop::new(Network(name));
    let (first, second) = (|connected| network.connect(0, connected), |connected| network.connect(2, connected));
    let of_two = [Fault::Kill(1), Fault::Freeze(1), Fault::Partition(1, &first)];
    let of_three = [Fault::Partition(2, &second), Fault::Kill(0)];
    let stages = [(Network::hosts(2), &of_two[..]), (Network::hosts(3), &of_three), (Network::hosts(1), &[])];
    outages::survives(&|site, index| network.on_host(site.command("ip"), index, WEIR), &stages);
}
