//! The page that tests from a browser, and the routes that it uses.

use model::{Direction, Run};
use protocols::{
    http::{Request, Response},
    ndt7,
    server::{Connection, Context},
};
use qrcode::{QrCode, render::unicode::Dense1x2};
use serde_json::json;
use std::time::Duration;

const PAGE: &str = include_str!("assets/index.html");
const POLICY: &str =
    "default-src 'self'; connect-src 'self' ws: wss:; img-src data:; frame-ancestors 'none'";

#[derive(Default)]
pub struct SpeedPage {
    passes: protocols::auth::SessionTokens,
}

impl SpeedPage {
    /// `None` where the connection became a WebSocket.
    pub fn respond(
        &self,
        context: &Context,
        connection: &Connection,
        request: &Request,
    ) -> Option<Response> {
        let asset =
            |kind: &str, text: &str| Response::new(200, &format!("{kind}; charset=utf-8"), text);
        let direction = match request.path.as_str() {
            "/speed.js" => return Some(asset("text/javascript", include_str!("assets/speed.js"))),
            "/speed.css" => return Some(asset("text/css", include_str!("assets/speed.css"))),
            "/" | "/echo" => None,
            "/ndt/v7/download" => Some(Direction::Down),
            "/ndt/v7/upload" => Some(Direction::Up),
            _ => return Some(Response::text(404, "there is no such page; the test is at /")),
        };
        if !self.is_authorized(context, connection, request) {
            return Some(
                Response::text(401, "this server needs a user name and password")
                    .header("WWW-Authenticate", "Basic realm=\"goodput\", charset=\"UTF-8\""),
            );
        }
        match direction {
            Some(direction) => {
                ndt7::serve(context, connection, request, direction, true, conclusion)
            }
            None if request.path == "/echo" => ndt7::echo(context, connection, request),
            None => {
                // Not every browser repeats a login for a WebSocket, so the page carries a pass.
                let pass = context
                    .config
                    .auth
                    .as_ref()
                    .and_then(|_| self.passes.issue())
                    .unwrap_or_default();
                return Some(
                    asset("text/html", &PAGE.replace("{pass}", &pass))
                        .header("Content-Security-Policy", POLICY),
                );
            }
        }
        None
    }

    fn is_authorized(&self, context: &Context, connection: &Connection, request: &Request) -> bool {
        let Some(authority) = &context.config.auth else { return true };
        let (pass, login) = (request.parameter("access_token"), request.credentials("Basic"));
        // A pass opens tests only, so that it cannot be traded for a fresh one for ever.
        let has_pass = request.path != "/" && pass.is_some_and(|pass| self.passes.is_valid(pass));
        let valid = has_pass || login.is_some_and(|login| authority.verify_basic(login));
        if !valid && (pass.is_some() || login.is_some()) {
            context.refused(connection.remote, "authentication failed");
            context.cancel.sleep(Duration::from_millis(500));
        }
        valid
    }
}

/// The server's figures and the verdict, for the page. The rest of the run describes this host,
/// and stays here.
fn conclusion(run: &Run) -> serde_json::Value {
    let flow = run.flows().next().map(|(_, flow)| &flow.total);
    let verdict = run.is_complete().then(|| analysis::diagnosis::browser::verdict(run));
    json!({
        "bits_per_second": flow.map(|flow| flow.bits_per_second),
        "seconds": flow.map(|flow| flow.seconds),
        "tcp": flow.map(|flow| &flow.tcp),
        "findings": verdict.as_ref().map(|verdict| &verdict.findings),
        "if_busy": verdict.as_ref().map(|verdict| &verdict.if_busy),
        "if_idle": verdict.as_ref().map(|verdict| &verdict.if_idle),
        "overlapped": run.warnings.iter().any(|warning| warning.code == "overlapped"),
        "error": run.error,
        "error_code": run.error_code,
    })
}

/// Drawn light on dark, as most terminals are. Phones read either.
pub fn qr_code(text: &str) -> String {
    let draw = |code: QrCode| {
        code.render::<Dense1x2>().dark_color(Dense1x2::Light).light_color(Dense1x2::Dark).build()
    };
    QrCode::new(text).map(draw).unwrap_or_default()
}
