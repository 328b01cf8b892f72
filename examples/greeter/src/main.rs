mod controller;
mod webhook;

type Error = Box<dyn std::error::Error + Send + Sync>;

#[tokio::main]
async fn main() -> Result<(), Error> {
    let client = kube::Client::try_default().await?;
    tokio::select! {
        () = controller::run(client.clone()) => Ok(()),
        served = webhook::serve(client) => served,
    }
}
