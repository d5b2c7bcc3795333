//! Putting batches together.

use super::{Batch, Column, ColumnBuilder, Each, Name, Rest};

impl Batch {
    /// The rows of all `batches`, one batch after another. The caller sees to it that the result is in order.
    pub fn concat(mut batches: Vec<Batch>) -> Batch {
        batches.retain(|batch| !batch.is_empty());
        if batches.len() <= 1 {
            return batches.pop().unwrap_or_else(|| Batch::new(0, Vec::new(), None));
        }
        let len = batches.iter().map(Batch::len).sum();
        let column = |part: &dyn Fn(&Batch) -> Column| {
            let mut builder = ColumnBuilder::with_capacity(len);
            batches.iter().for_each(|batch| builder.extend(&part(batch), batch.len()));
            builder.finish()
        };
        let mut fields: Vec<(Name, Column)> = Vec::new();
        for (name, _) in batches.iter().flat_map(|batch| &batch.fields) {
            if fields.iter().all(|(known, _)| known != name) {
                fields.push((name.clone(), column(&|batch| batch.column(name))));
            }
        }
        let mut positions = Vec::with_capacity(len);
        batches.iter().for_each(|batch| positions.extend_from_slice(&batch.positions));
        Batch {
            positions: positions.into(),
            paths: Each::concat(batches.iter().map(|batch| (&batch.paths, batch.len()))),
            grouped: Each::concat(batches.iter().map(|batch| (&batch.grouped, batch.len()))),
            instances: Each::concat(batches.iter().map(|batch| (&batch.instances, batch.len()))),
            keys: column(&|batch| batch.keys.clone()),
            fields,
            rest: Rest::concat(batches.iter().map(|batch| (&batch.rest, batch.len()))),
        }
    }

    /// The rows of all `batches`, in stamp order.
    pub fn merge(mut batches: Vec<Batch>) -> Batch {
        batches.retain(|batch| !batch.is_empty());
        batches.sort_by(|a, b| a.stamp(0).cmp(&b.stamp(0)));
        let disjoint = batches.windows(2).all(|pair| pair[0].stamp(pair[0].len() - 1) <= pair[1].stamp(0));
        let all = Batch::concat(batches);
        if disjoint {
            return all;
        }
        // The standard stable sort finds the sorted runs and merges them.
        let mut order: Vec<(u64, u32)> = all.positions.iter().copied().zip(0..).collect();
        let path = |row: u32| all.paths.get(row as usize);
        order.sort_by(|a, b| a.0.cmp(&b.0).then_with(|| path(a.1).cmp(path(b.1))));
        all.take(&order.into_iter().map(|(_, row)| row).collect::<Vec<_>>())
    }
}
