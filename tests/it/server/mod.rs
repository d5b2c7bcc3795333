//! The server, as a process on loopback.

mod api;
mod cluster;
mod console;
mod crash;
mod durability;
pub mod fleet;
mod formats;
pub mod outages;
mod postgres;
pub mod rig;
mod safety;
mod time;

use rig::{Served, Site};

/// An app with a variable, a keyed variable and some state.
const SHOP: &str = "
    def stream Orders; def stream Large; def stream Totals;
    def variable least = 10;
    def variable rebate per customer = 0;
    from Orders filter amount > $least insert into Large;
    from Orders partition by customer map amount - $rebate as net block.sum(net) as total
        select customer, total insert into Totals;
";

/// A server of [`SHOP`], as the app `shop`.
fn shop(flags: &[&str]) -> (Site, Served) {
    let site = Site::new();
    site.write("shop.wisdomql", SHOP);
    let server = site.serve(&[&["shop.wisdomql"], flags].concat());
    (site, server)
}
