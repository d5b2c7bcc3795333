//! Where rows go when they leave a node.

use crate::data::{
    Batch, Cell, Column, Each, Epoch, Name, Path, Rejection, Row, key_group, key_hash, owner, rows_where,
};
use crate::operator::Effects;
use crate::plan::{Edge, Node, Role, Route};

/// The worker that holds the state of a key, for a node with this route.
pub(crate) fn worker_of_key(route: &Route, instance: u32, key: Cell<'_>, peers: usize) -> usize {
    owner(group_of_key(route, instance, key), peers) as usize
}

fn group_of_key(route: &Route, instance: u32, key: Cell<'_>) -> u32 {
    match route {
        Route::First => 0,
        Route::ByField(_) => key_group(key_hash(0, Cell::Str(&key.key_text()))),
        Route::ByPartition => key_group(key_hash(0, key)),
        Route::ByKey | Route::Anywhere => key_group(key_hash(instance, key)),
    }
}

/// Divides a batch among the workers that `route` names.
pub(super) fn divide(batch: Batch, route: &Route, peers: usize) -> Vec<(usize, Batch)> {
    if peers == 1 || *route == Route::First {
        return vec![(0, batch)];
    }
    let keys = if let Route::ByField(field) = route { batch.column(field) } else { batch.keys.clone() };
    let groups: Vec<u32> = match (route, &batch.instances, &keys) {
        (_, &Each::Same(instance), Column::Same(key)) => {
            return vec![(worker_of_key(route, instance, key.cell(), peers), batch)];
        }
        (_, &Each::Same(instance), Column::Str(keys)) if keys.is_dictionary() => {
            keys.by_word(|key| group_of_key(route, instance, Cell::Str(key)))
        }
        (Route::ByKey, &Each::Same(instance), Column::Str(keys)) => keys.key_groups(instance),
        (Route::ByKey, &Each::Same(instance), Column::Int(keys)) => {
            keys.iter().map(|&key| key_group(key_hash(instance, Cell::Int(key)))).collect()
        }
        (_, instances, _) => {
            (0..batch.len()).map(|row| group_of_key(route, *instances.get(row), keys.cell(row))).collect()
        }
    };
    let shares = shares(&groups, peers).into_iter().enumerate().filter(|(_, rows)| !rows.is_empty());
    shares.map(|(worker, rows)| (worker, batch.clone().keep(&rows))).collect()
}

/// The rows of each worker, given the key group of each row.
fn shares(groups: &[u32], peers: usize) -> Vec<Vec<u32>> {
    /// Up to so many, a quick pass for each is faster than one that deals the rows out.
    const FEW_PEERS: usize = 8;
    if peers <= FEW_PEERS {
        return (0..peers as u32).map(|peer| rows_where(groups, |group| owner(group, peers) == peer)).collect();
    }
    let mut shares: Vec<Vec<u32>> = (0..peers).map(|_| Vec::with_capacity(2 * groups.len() / peers)).collect();
    groups.iter().zip(0..).for_each(|(&group, row)| shares[owner(group, peers) as usize].push(row));
    shares
}

/// Sends the rows and rejections of `effects` along the edges of `node`, and leaves its changes.
pub(super) fn dispatch(node: &Node, effects: &mut Effects, epoch: &Epoch, mut send: impl FnMut(&Edge, Batch)) {
    let mut send_in_turn = |edge: &Edge, mut batch: Batch| {
        batch.extend_paths(&edge.turn);
        send(edge, batch);
    };
    for (port, batch) in effects.batches.drain(..).filter(|(_, batch)| !batch.is_empty()) {
        if let Some((last, others)) = node.outputs.get(port).and_then(|edges| edges.split_last()) {
            others.iter().for_each(|edge| send_in_turn(edge, batch.clone()));
            send_in_turn(last, batch);
        }
    }
    if let Some(edge) = node.errors.as_ref().filter(|_| !effects.rejections.is_empty()) {
        send(edge, errors_batch(std::mem::take(&mut effects.rejections), Some(node), epoch));
    }
}

/// Rejections as events of `_errors`, with the file and line of the inputs that caused them.
pub fn errors_batch(mut rejections: Vec<Rejection>, node: Option<&Node>, epoch: &Epoch) -> Batch {
    rejections.sort_by(|a, b| a.stamp.cmp(&b.stamp));
    let mut paths: Vec<Path> = Vec::new();
    for same in rejections.chunk_by(|a, b| a.stamp == b.stamp) {
        let path = same[0].stamp.path.emission(node.map_or(0, |node| node.index as u64));
        paths.extend((0..same.len() as u64).map(|nth| path.with(nth)));
    }
    let positions = rejections.iter().map(|rejection| rejection.stamp.position).collect();
    let query = node.filter(|node| node.role == Role::Clause).map(|node| &node.owner);
    let rows = rejections.into_iter().map(|rejection| {
        // What a deadline releases was not caused by the line that happened to move the clock.
        let origin = epoch.origin_of(rejection.stamp.position).filter(|_| rejection.stamp.path >= Path::input());
        error_row(rejection, origin, query)
    });
    Batch { positions, paths: paths.into(), ..Batch::from_rows(rows.collect()) }
}

/// An event of `_errors`, for a row that came from a file and line and failed in a query, if it did.
pub fn error_row(Rejection { text, cause, .. }: Rejection, origin: Option<(&Name, u64)>, query: Option<&Name>) -> Row {
    Row::new(vec![
        ("file".into(), origin.map(|(file, _)| file.clone()).into()),
        ("line".into(), origin.map(|(_, line)| line as i64).into()),
        ("text".into(), text.into()),
        ("cause".into(), cause.into()),
        ("query".into(), query.cloned().into()),
    ])
}

/// Joins the batches that reach a stream if they are many and small, as those from thousands of imports are.
pub(super) fn gather(node: &Node, inputs: Vec<(usize, Batch)>) -> Vec<(usize, Batch)> {
    const MANY: usize = 8;
    const SMALL: usize = 32;
    let is_scattered =
        inputs.len() > MANY && inputs.iter().map(|(_, batch)| batch.len()).sum::<usize>() < SMALL * inputs.len();
    match node.role == Role::Stream && is_scattered {
        true => vec![(0, Batch::merge(inputs.into_iter().map(|(_, batch)| batch).collect()))],
        false => inputs,
    }
}
