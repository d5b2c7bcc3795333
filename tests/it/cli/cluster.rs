//! Several processes on loopback give the bytes of one, and fail clearly.

use std::fmt::Write as _;
use std::io::{Read, Write};
use std::net::TcpStream;
use std::process::{Child, Command};
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use super::{COPY, Ended, Folder};

/// State by key with timers, a pattern, a keyed feedback, a variable that a stream moves, and rows that fail.
const PROGRAM: &str = "def stream In; def stream Changes; def stream Sums; def stream Counts; def stream Pairs;
    def variable least = 90; def variable top per k = 0;
    from Changes map value as least update least;
    from In filter n > $top map n as top update top;
    from In partition by k block.sum(n) as total filter n > $least map $top / (n - 99) as ratio insert into Sums;
    from In partition by k window.tumbling(500) aggregate count() as rows, avg(n) as mean insert into Counts;
    from every(In[n > 97] as a) -> In[n < 2] as b within 900 per k select a.ts, b.ts insert into Pairs;";
const FLAGS: &str = "p.wisdomql --input In=in.csv --input Changes=changes.csv --time ts --lateness 40ms";

/// A folder with the program and an input of some `rows`, in which a few are late. 2,000 rows make about a chunk.
fn job(rows: i64) -> Folder {
    let (mut rng, mut input, mut changes) =
        (fastrand::Rng::with_seed(5), String::from("ts,k,n,pad\n"), String::from("ts,value\n"));
    for row in 0..rows {
        let behind = if row % 997 == 0 { 60 } else { rng.i64(0..30) };
        writeln!(input, "{},k{},{},{:>190}", row - behind, rng.u8(0..20), rng.u8(0..100), "x").unwrap();
    }
    (0..rows / 300).for_each(|change| writeln!(changes, "{},{}", change * 300, rng.u8(80..99)).unwrap());
    Folder::with(&[("p.wisdomql", PROGRAM), ("in.csv", &input), ("changes.csv", &changes)])
}

/// Free loopback addresses. The ports are below those that the system hands out, so no connection can take one.
pub fn free_hosts(processes: usize) -> String {
    static TAKEN: AtomicU32 = AtomicU32::new(0);
    let next =
        || format!("127.0.0.1:{}", 10_000 + (std::process::id() % 20_000 * 211 + TAKEN.fetch_add(1, Relaxed)) % 20_000);
    let free = std::iter::repeat_with(next).filter(|host| std::net::TcpListener::bind(host).is_ok());
    free.take(processes).collect::<Vec<_>>().join(",")
}

/// Starts a cluster on loopback, last process first.
pub fn start(folder: &Folder, flags: &str, processes: usize, workers: usize) -> Vec<Child> {
    let hosts = free_hosts(processes);
    let start = |process| {
        folder.command(&format!("run {flags} --workers {workers} --hosts {hosts} --process {process}")).spawn().unwrap()
    };
    let mut children: Vec<_> = (0..processes).rev().map(start).collect();
    children.reverse();
    children
}

pub fn finish(children: Vec<Child>) -> Vec<Ended> {
    children.into_iter().map(|child| child.wait_with_output().unwrap().into()).collect()
}

#[test]
fn every_shape_of_cluster_gives_the_same_bytes() {
    let folder = job(9000);
    let flags = format!("{FLAGS} --output _errors=errors.csv");
    let alone = (folder.weir(&format!("run {flags} --workers 2")).expect(1, &["rejected"]), folder.read("errors.csv"));
    assert!(
        alone.1.contains("late") && ["Sums", "Counts", "Pairs"].iter().all(|stream| alone.0.stdout.contains(stream))
    );
    for (processes, workers) in [(2, 1), (3, 2)] {
        let mut ended = finish(start(&folder, &flags, processes, workers));
        assert!((ended.remove(0), folder.read("errors.csv")) == alone, "{processes}x{workers} differs");
        ended.into_iter().for_each(|other| assert_eq!(other.expect(0, &[]).stdout, ""));
    }
}

#[test]
fn the_conformance_cases_give_the_same_bytes() {
    // All cases as the apps of one run, which spares starting a cluster for each; those on a clock run apart.
    let folder = Folder::with(&[]);
    let (mut together, mut logs) = (String::new(), Vec::new());
    for (index, case) in crate::conformance::cases().iter().enumerate() {
        let read = |file| std::fs::read_to_string(case.join(file)).unwrap();
        let (program, log) = (read("program.wisdomql"), read("log.jsonl"));
        match log.contains("\"time\":") || program.contains("@app") {
            true => logs.push(format!(
                "{} --log {}",
                case.join("program.wisdomql").display(),
                case.join("log.jsonl").display()
            )),
            false => {
                let app = format!("case{index}");
                let (deploy, undeploy) =
                    (serde_json::json!({"deploy": program, "app": app}), serde_json::json!({"undeploy": app}));
                write!(together, "{deploy}\n{log}\n{undeploy}\n").unwrap();
            }
        }
    }
    std::fs::write(folder.path().join("all.jsonl"), together).unwrap();
    for flags in logs.iter().map(String::as_str).chain(["--log all.jsonl"]) {
        let alone = folder.weir(&format!("run {flags} --workers 2"));
        assert!(!alone.stdout.is_empty(), "{flags}: {}", alone.stderr);
        for (processes, workers) in [(2, 1), (3, 2)] {
            assert_eq!(finish(start(&folder, flags, processes, workers))[0], alone, "{flags}");
        }
    }
}

/// The size of a cluster, what is done to its last process, and what the others then say of that.
pub type Fault<'a> = (usize, &'a dyn Fn(&mut Child), &'a str);

/// Runs with checkpoints on clusters that `start` makes, does each of `faults` to one in mid-run, and finishes on one
/// process.
pub fn survives(start: impl Fn(&Folder, &str, usize) -> Vec<Child>, faults: &[Fault<'_>]) {
    let folder = job(50_000 * faults.len() as i64);
    let flags = format!("{FLAGS} --state state --checkpoint-rows 3000 --output Counts=counts.csv");
    let undisturbed =
        (folder.weir(&format!("run {flags}")).expect(1, &["rows were rejected"]), folder.read("counts.csv"));
    std::fs::remove_file(folder.path().join("counts.csv")).unwrap();
    for (processes, fault, word) in faults {
        // The run cannot get far ahead of this reader of its output, which stops at the first new checkpoint.
        let checkpoint = || std::fs::read(folder.path().join("state/checkpoint")).ok();
        let (before, mut children) = (checkpoint(), start(&folder, &flags, *processes));
        while checkpoint() == before {
            assert!(
                children[0].stdout.as_mut().unwrap().read(&mut [0; 4096]).unwrap() > 0,
                "the run ended without a checkpoint"
            );
        }
        let mut victim = children.pop().unwrap();
        fault(&mut victim);
        finish(children)
            .into_iter()
            .for_each(|ended| drop(ended.expect(1, &[&format!("process {}", processes - 1), word])));
        victim.kill().and_then(|()| victim.wait()).unwrap();
        assert!(!folder.list().contains(&"counts.csv".into()));
    }
    folder.weir(&format!("run {flags} --set least=1")).expect(2, &["another program"]);
    assert!((folder.weir(&format!("run {flags} --workers 3")), folder.read("counts.csv")) == undisturbed);
}

pub fn kill(process: &mut Child) {
    process.kill().unwrap();
}

pub fn freeze(process: &mut Child) {
    signal(process, "STOP");
}

pub fn signal(process: &Child, name: &str) {
    assert!(Command::new("sh").arg("-c").arg(format!("kill -{name} {}", process.id())).status().unwrap().success());
}

#[test]
fn a_run_that_loses_processes_resumes_on_more_and_then_fewer() {
    survives(
        |folder, flags, processes| start(folder, flags, processes, 1),
        &[(2, &kill, "gone"), (3, &freeze, "silent")],
    );
}

#[test]
fn a_mismatch_or_a_missing_peer_is_named_and_a_stray_does_no_harm() {
    let folder = Folder::with(&[("p.wisdomql", COPY), ("q.wisdomql", &format!("{COPY} ")), ("in.csv", "n\n1\n")]);
    let command = |program: &str, flags: &str| {
        folder.command(&format!("run {program}.wisdomql --input In=in.csv --workers 1 {flags}"))
    };
    let pair = |program: &str, more_hosts: &str, secret: &str| {
        let hosts = free_hosts(2);
        let first = command("p", &format!("--hosts {hosts} --process 0")).spawn().unwrap();
        let mut stray = loop {
            if let Ok(stream) = TcpStream::connect(hosts.split(',').next().unwrap()) {
                break stream;
            }
            std::thread::sleep(std::time::Duration::from_millis(2));
        };
        stray.write_all(b"GET / HTTP/1.1\r\n\r\n").unwrap();
        let mut second = command(program, &format!("--hosts {hosts}{more_hosts} --process 1"));
        (first, Ended::from(second.env("WEIR_CLUSTER_SECRET", secret).output().unwrap()))
    };
    for (program, more_hosts, status, word) in
        [("p", "", 0, ""), ("q", "", 2, "another program"), ("p", ",127.0.0.1:9", 2, "cluster size")]
    {
        let (first, second) = pair(program, more_hosts, "");
        second.expect(status, &[word]);
        finish(vec![first]).remove(0).expect(status, &[word]);
    }
    let (mut first, second) = pair("p", "", "other");
    second.expect(2, &["secret"]);
    first.kill().and_then(|()| first.wait()).unwrap();
    let alone = command("p", &format!("--hosts {} --process 0 --join-timeout 50ms", free_hosts(2))).output().unwrap();
    Ended::from(alone).expect(1, &["process 1", "missing"]);
}

#[test]
fn hosts_beyond_loopback_need_a_secret() {
    let folder =
        Folder::with(&[("p.wisdomql", COPY), ("in.csv", "n\n1\n"), ("hosts", "# any address\r\n0.0.0.0:0\r\n")]);
    folder.weir("run p.wisdomql --input In=in.csv --hosts hosts --process 0").expect(2, &["WEIR_CLUSTER_SECRET"]);
}
