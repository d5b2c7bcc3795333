//! `block.geofence`: whether a position is in a polygon, on a flat map of longitude and latitude.

use crate::block::{Block, Kind, Parameters, Signature, Step};

/// The corners, as longitude and latitude.
pub struct Geofence(Vec<[f64; 2]>);

impl Geofence {
    /// Whether a ray to the east crosses an odd number of edges. A point on an edge is inside.
    fn contains(&self, x: f64, y: f64) -> bool {
        let mut inside = false;
        for (&[x1, y1], &[x2, y2]) in self.0.iter().zip(self.0.iter().cycle().skip(1)) {
            let side = (x2 - x1) * (y - y1) - (y2 - y1) * (x - x1);
            if side == 0.0 && (x - x1) * (x - x2) <= 0.0 && (y - y1) * (y - y2) <= 0.0 {
                return true;
            }
            inside ^= (y1 > y) != (y2 > y) && (side > 0.0) == (y2 > y1);
        }
        inside
    }
}

impl Block for Geofence {
    /// Whether the last position was inside.
    type State = Option<bool>;

    fn signature() -> Signature {
        let signature = Signature::new("geofence").input("lng", Kind::Number).input("lat", Kind::Number);
        signature.parameter("polygon", Kind::Array).output("inside").pulse_output("entered").pulse_output("exited")
    }

    fn new(parameters: &Parameters<'_>) -> Result<Geofence, String> {
        let on_earth = |&[lng, lat]: &[f64; 2]| lng.abs() <= 180.0 && lat.abs() <= 90.0;
        match parameters.get::<Vec<[f64; 2]>>("polygon") {
            Ok(corners) if corners.len() >= 3 && corners.iter().all(on_earth) => Ok(Geofence(corners)),
            _ => Err("`polygon` must have three or more corners, each [longitude, latitude] in degrees".into()),
        }
    }

    fn process(&self, was_inside: &mut Option<bool>, step: &mut Step<'_>) -> Result<(), String> {
        if let (Some(lng), Some(lat)) = (step.number("lng"), step.number("lat")) {
            let inside = self.contains(lng, lat);
            step.output("inside", inside);
            step.fire(if inside { "entered" } else { "exited" }, was_inside.replace(inside) == Some(!inside));
        }
        Ok(())
    }
}
