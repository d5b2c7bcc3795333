//! Faults between hosts that are network namespaces, joined by a bridge in another. Nothing leaves them.

use std::process::{Child, Command, Stdio};

use super::Folder;
use super::cluster::{freeze, kill, survives};

const HOSTS: usize = 3;

/// The namespaces, which are removed when this is dropped.
struct Network(String);

fn ip(arguments: &str) -> bool {
    Command::new("ip").args(arguments.split_whitespace()).status().unwrap().success()
}

impl Network {
    fn new() -> Network {
        let network = Network(format!("weir-test-{}", std::process::id()));
        let switch = &network.0;
        let mut steps = vec![format!("netns add {switch}"), format!("-n {switch} link add name switch up type bridge")];
        for index in 0..HOSTS {
            let host = network.host(index);
            steps.extend([
                format!("netns add {host}"),
                format!("-n {switch} link add name port{index} up master switch type veth peer name wire netns {host}"),
                format!("-n {host} address add {}/24 dev wire", Network::address(index)),
                format!("-n {host} link set wire up"),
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

    fn start(&self, folder: &Folder, flags: &str, processes: usize) -> Vec<Child> {
        let hosts = (0..processes).map(|index| Network::address(index) + ":7440").collect::<Vec<_>>().join(",");
        let start = |index| {
            let mut command = Command::new("ip");
            command.args(["netns", "exec", &self.host(index), env!("CARGO_BIN_EXE_weir")]);
            command.args(format!("run {flags} --workers 1 --hosts {hosts} --process {index}").split_whitespace());
            command.env("WEIR_CLUSTER_SECRET", "test").current_dir(folder.path());
            command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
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
    let network = Network::new();
    let cut_off = |_: &mut Child| assert!(ip(&format!("-n {} link set port2 nomaster", network.0)));
    let faults = [(2, &kill as _, "gone"), (2, &freeze as _, "silent"), (3, &cut_off as _, "silent")];
    survives(|folder, flags, processes| network.start(folder, flags, processes), &faults);
}
