//! Builds the timely dataflow for a graph: a chain of stages, and the delivery at its end.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;

use differential_dataflow::input::{Input, InputSession};
use differential_dataflow::{AsCollection, VecCollection};
use timely::dataflow::channels::pact::{Exchange, Pipeline};
use timely::dataflow::operators::Capability;
use timely::dataflow::operators::generic::OutputBuilder;
use timely::dataflow::operators::generic::builder_rc::OperatorBuilder;
use timely::dataflow::operators::vec::Broadcast;
use timely::dataflow::operators::vec::input::Handle;
use timely::dataflow::{Scope, StreamVec};

use super::flight::{Content, Delivery, Flight, Parcel, Save, note_deadline};
use super::gate::Gate;
use super::site::Site;
use super::{Failed, Snapshot};
use crate::control::Change;
use crate::data::Batch;

/// Takes the deliveries, on the first worker.
pub(super) struct Recipient {
    pub deliver: Box<dyn FnMut(Delivery) + Send>,
    pub report_changes: bool,
}

/// What the operators of one worker share.
#[derive(Clone)]
pub(super) struct Shared {
    pub site: Rc<RefCell<Site>>,
    pub recipient: Rc<RefCell<Option<Recipient>>>,
    pub gate: Arc<Gate>,
}

/// The inputs of a dataflow.
pub(super) struct Inputs {
    pub parcels: Handle<u64, Parcel>,
    pub changes: InputSession<u64, Change, isize>,
}

type Channels<'scope> = (StreamVec<'scope, u64, Parcel>, VecCollection<'scope, u64, Change, isize>);

/// What has arrived for an epoch that is not complete yet.
#[derive(Default)]
struct Arrived {
    flight: Option<(Arc<Flight>, [Capability<u64>; 2])>,
    contents: Vec<Content>,
    changes: Vec<Change>,
}

pub(super) fn render(scope: Scope<'_, u64>, shared: &Shared) -> Inputs {
    let mut parcels = Handle::new();
    let (changes, control) = scope.new_collection();
    let mut channels = (parcels.to_stream(scope), control);
    for stage in 0..shared.site.borrow().graph.stages {
        let run = move |site: &mut Site, flight: &Arc<Flight>, contents| {
            let (mut parcels, changes) = site.run_stage(stage, flight, contents)?;
            parcels.push(Parcel { worker: site.worker, content: Content::Flight(flight.clone()) });
            let local = site.local_workers();
            Ok((parcels.into_iter().map(|parcel| parcel.packed(&local)).collect::<Result<_, _>>()?, changes))
        };
        channels = epoch_by_epoch(format!("Stage {}", stage + 1), channels, shared, run);
    }
    let recipient = shared.recipient.clone();
    epoch_by_epoch("Delivery".into(), channels, shared, move |site, flight, contents| {
        deliver(site, flight, contents, recipient.borrow_mut().as_mut());
        Ok(Default::default())
    });
    Inputs { parcels, changes }
}

/// An operator that calls `run` for each epoch, in order, once it has all the epoch's parcels and changes.
fn epoch_by_epoch<'scope>(
    name: String,
    (parcels, changes): Channels<'scope>,
    shared: &Shared,
    mut run: impl FnMut(&mut Site, &Arc<Flight>, Vec<Content>) -> Result<(Vec<Parcel>, Vec<Change>), Failed> + 'static,
) -> Channels<'scope> {
    let mut builder = OperatorBuilder::new(name, parcels.scope());
    let mut parcels = builder.new_input(parcels, Exchange::new(|parcel: &Parcel| parcel.worker as u64));
    let mut changes = builder.new_input(changes.inner.broadcast(), Pipeline);
    let (parcels_out, parcel_stream) = builder.new_output::<Vec<Parcel>>();
    let (changes_out, change_stream) = builder.new_output::<Vec<(Change, u64, isize)>>();
    let (mut parcels_out, mut changes_out) = (OutputBuilder::from(parcels_out), OutputBuilder::from(changes_out));
    let Shared { site, gate, .. } = shared.clone();
    let mut epochs: BTreeMap<u64, Arrived> = BTreeMap::new();
    builder.build(move |_| {
        move |frontiers| {
            parcels.for_each(|capability, parcels| {
                let Some(&time) = capability.least() else { return };
                let arrived = epochs.entry(time).or_default();
                for parcel in parcels.drain(..) {
                    match parcel.content {
                        Content::Flight(flight) => {
                            arrived.flight = Some((flight, [0, 1].map(|port| capability.delayed(&time, port))))
                        }
                        content => arrived.contents.push(content),
                    }
                }
            });
            changes.for_each(|_, changes| {
                changes.drain(..).for_each(|(change, time, _)| epochs.entry(time).or_default().changes.push(change));
            });
            while let Some(next) =
                epochs.first_entry().filter(|next| !frontiers.iter().any(|f| f.less_equal(next.key())))
            {
                let (time, Arrived { flight: Some((flight, capabilities)), contents, changes }) = next.remove_entry()
                else {
                    continue;
                };
                let mut site = site.borrow_mut();
                site.control.absorb(changes);
                let contents = contents.into_iter().map(Content::unpacked).collect::<Result<_, _>>();
                match contents.and_then(|contents| run(&mut site, &flight, contents)) {
                    Ok((mut parcels, changes)) => {
                        parcels_out.activate().session(&capabilities[0]).give_container(&mut parcels);
                        let mut updates = changes.into_iter().map(|change| (change, time, 1)).collect();
                        changes_out.activate().session(&capabilities[1]).give_container(&mut updates);
                    }
                    Err(failed) => gate.fail(failed),
                }
            }
        }
    });
    (parcel_stream, change_stream.as_collection())
}

/// Finishes an epoch on one worker: folds its changes away and, on the first worker, hands over its output.
fn deliver(site: &mut Site, flight: &Arc<Flight>, contents: Vec<Content>, recipient: Option<&mut Recipient>) {
    let mut changes = Vec::new();
    let report = recipient.as_ref().is_some_and(|recipient| recipient.report_changes);
    site.control.settle(flight.epoch.positions.end, report.then_some(&mut changes));
    let Some(recipient) = recipient else { return };
    // A cycle absorbs its changes as it makes them, and then hears of them with everyone else.
    changes.sort_by(|a, b| a.stamp.cmp(&b.stamp));
    changes.dedup();
    let (mut streams, mut snapshot) = (BTreeMap::<usize, Vec<Batch>>::new(), Snapshot::default());
    let mut deadlines = BTreeMap::new();
    for content in contents {
        match content {
            Content::Rows { node, batch, .. } => streams.entry(node).or_default().push(batch),
            Content::State(id, share) => match snapshot.states.get_mut(&id) {
                Some(state) => state.bytes.extend(share.bytes),
                None => drop(snapshot.states.insert(id, share)),
            },
            Content::Deadlines(apps) => {
                apps.into_iter().for_each(|(app, time)| note_deadline(&mut deadlines, app, time))
            }
            Content::Flight(_) | Content::Packed { .. } => {}
        }
    }
    let graph = site.graph.clone();
    let shown = |(node, batches): (usize, Vec<Batch>)| {
        let node = &graph.nodes[node];
        (node.owner.clone(), node.shapes[0].without_readings(Batch::merge(batches)))
    };
    let streams = streams.into_iter().map(shown).collect();
    (recipient.deliver)(Delivery { graph, streams, changes, deadlines, flight: flight.clone() });
    if let Some((save, reply)) = &flight.save {
        snapshot.settings = match save {
            Save::All | Save::Variables => site.control.settings(None),
            Save::Scopes(name, scopes) => scopes.iter().filter_map(|scope| site.control.setting(name, scope)).collect(),
            Save::Variable(name) => site.control.settings(Some(name)),
            Save::Nodes(_) | Save::Report(_) => Vec::new(),
        };
        _ = reply.send(snapshot);
    }
}
