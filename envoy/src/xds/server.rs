//! The gRPC side: one task and one [`Session`] per stream. `GET /status` on the same port describes the fleet.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use axum::{
    Router,
    extract::State,
    response::IntoResponse,
    routing::{get, post},
};
use tokio::{net::TcpListener, sync::mpsc, time};
use tokio_stream::wrappers::ReceiverStream;
use tonic::{
    Request, Response, Status, Streaming,
    server::Grpc,
    transport::{Certificate, Identity, Server, ServerTlsConfig, server::TcpIncoming},
};
use tonic_prost::ProstCodec;

use super::{
    fleet::Fleet,
    messages::{DiscoveryRequest, DiscoveryResponse},
    session::{Session, Step},
};

const ADS_SERVICE: &str = "/envoy.service.discovery.v3.AggregatedDiscoveryService";
/// The interval of the HTTP/2 pings that detect a proxy that died without closing its connection.
const KEEPALIVE_INTERVAL: Duration = Duration::from_secs(30);

/// The PEM data with which the xDS server and its proxies authenticate each other.
pub struct MutualTls {
    /// The server's certificate chain.
    pub certificate: Vec<u8>,
    /// The server's private key.
    pub key: Vec<u8>,
    /// The certificate authority that verifies proxies.
    pub client_ca: Vec<u8>,
}

/// The reason why the xDS server did not start, or stopped.
#[derive(Debug, thiserror::Error)]
pub enum ServeError {
    /// The TLS certificate, key or client CA is invalid.
    #[error("the xDS server cannot use its certificate, key and client CA")]
    Tls(#[source] tonic::transport::Error),
    /// The gRPC transport failed.
    #[error("the xDS server stopped")]
    Transport(#[source] tonic::transport::Error),
}

/// Prepares an xDS server for `fleet` on `listener`. It runs while the returned future is polled.
pub fn serve(
    listener: TcpListener,
    tls: Option<MutualTls>,
    fleet: Arc<Fleet>,
) -> Result<impl Future<Output = Result<(), ServeError>>, ServeError> {
    let mut server =
        Server::builder().accept_http1(true).http2_keepalive_interval(Some(KEEPALIVE_INTERVAL));
    if let Some(MutualTls { certificate, key, client_ca }) = tls {
        let tls = ServerTlsConfig::new().identity(Identity::from_pem(certificate, key));
        server = server
            .tls_config(tls.client_ca_root(Certificate::from_pem(client_ca)))
            .map_err(ServeError::Tls)?;
    }
    let routes = Router::new()
        .route(&format!("{ADS_SERVICE}/StreamAggregatedResources"), post(accept_stream))
        .route(&format!("{ADS_SERVICE}/DeltaAggregatedResources"), post(reject_delta_stream))
        .route("/status", get(get_status))
        .with_state(fleet);
    let router = server.add_routes(routes.into());
    let incoming = TcpIncoming::from(listener).with_nodelay(Some(true));
    Ok(async { router.serve_with_incoming(incoming).await.map_err(ServeError::Transport) })
}

type Responses = mpsc::Sender<Result<DiscoveryResponse, Status>>;

async fn get_status(State(fleet): State<Arc<Fleet>>) -> impl IntoResponse {
    ([("content-type", "application/json")], format!("{:#}\n", fleet.render_status()))
}

async fn reject_delta_stream() -> axum::response::Response {
    Status::unimplemented("toolgate speaks state-of-the-world xDS: set api_type to GRPC")
        .into_http()
}

/// Starts a task for one proxy's ADS stream.
async fn accept_stream(
    State(fleet): State<Arc<Fleet>>,
    request: axum::extract::Request,
) -> impl IntoResponse {
    let service = tower::service_fn(move |request: Request<Streaming<DiscoveryRequest>>| {
        let (responses, stream) = mpsc::channel(1);
        let fleet = fleet.clone();
        tokio::spawn(async move {
            if let Err(status) = serve_stream(fleet, request.into_inner(), &responses).await {
                _ = responses.send(Err(status)).await;
            }
        });
        std::future::ready(Ok::<_, Status>(Response::new(ReceiverStream::new(stream))))
    });
    Grpc::new(ProstCodec::default()).streaming(service, request).await
}

async fn serve_stream(
    fleet: Arc<Fleet>,
    mut requests: Streaming<DiscoveryRequest>,
    responses: &Responses,
) -> Result<(), Status> {
    let Some(first) = requests.message().await? else { return Ok(()) };
    let mut registration =
        fleet.join(first.node.as_ref().map(|node| node.id.clone()).unwrap_or_default());
    let mut session = Session::new(registration.list_accepted());
    session.offer_snapshot(registration.snapshots.borrow_and_update().clone());
    session.receive(first);
    loop {
        while let Some(step) =
            session.step(Instant::now()).map_err(|error| Status::internal(error.to_string()))?
        {
            match step {
                Step::Send(response) => _ = responses.send(Ok(*response)).await,
                Step::Report(ack_status) => registration.report(ack_status),
            }
        }
        let deadline = session.get_deadline();
        tokio::select! {
            () = time::sleep_until(deadline.unwrap_or_else(Instant::now).into()), if deadline.is_some() => {}
            request = requests.message() => match request? {
                Some(request) => session.receive(request),
                None => return Ok(()),
            },
            Ok(()) = registration.snapshots.changed() => session.offer_snapshot(registration.snapshots.borrow_and_update().clone()),
        }
    }
}
