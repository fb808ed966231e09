//! `doorbuster demo`.

use std::{net::SocketAddr, time::Duration};

use secrecy::ExposeSecret;

use crate::{
    config::Settings,
    data_dir::{DataDir, Secret},
    showcase,
};

const TOKEN_LIFE: Duration = Duration::from_secs(24 * 3600);

#[derive(clap::Args)]
pub(super) struct Options {
    /// The address to serve on
    #[arg(long, env = "DOORBUSTER_LISTEN", default_value = "127.0.0.1:8080", value_name = "IP:PORT")]
    listen: SocketAddr,
}

pub(super) async fn run(options: Options) -> anyhow::Result<()> {
    let folder = tempfile::Builder::new().prefix("doorbuster-demo-").tempdir()?;
    let mut settings = Settings::from_flags(["--log-level=warn"])?;
    (settings.listen, settings.data.data_dir) = (options.listen, folder.path().to_owned());
    settings.payments.is_demo = true;
    let secrets = settings.secrets.clone();
    let (app, stop) = super::serve::start(settings).await?;
    let (api, url) = (app.api().clone(), format!("http://{}", app.address()?));
    let admin_key = DataDir::at(folder.path()).secret(Secret::AdminKey, &secrets)?;

    let introduce = async {
        let sale = api.engine.create_sale(showcase::sale()).await?;
        let token = api.tokens.sign(&"alice".parse()?, api.engine.now() + TOKEN_LIFE);
        let (id, sku, folder) = (&sale.id, &sale.items[0].sku, folder.path().display());
        super::print(format_args!(
            "The 6.18 sale is open: 1,000 power banks and 10 phones, one to a buyer.

Open
  {url}/v1/sales/{id}     the sale as buyers see it
  {url}/openapi.json     the API

Buy a power bank as alice
  curl -X POST {url}/v1/sales/{id}/orders -d '{{\"sku\": \"{sku}\"}}' -H 'Authorization: Bearer {token}'

See the exact counts
  curl {url}/v1/admin/sales/{id} -H 'Authorization: Bearer {key}'

Pay for her order in the sandbox: open the path that this gives
  curl -X POST {url}/v1/orders/ORDER_ID/payments -H 'Authorization: Bearer {token}'

Be another buyer, or play a crowd on a copy of the sale
  doorbuster token bob --data-dir {folder}
  doorbuster rehearse --url {url} --sale {id} --data-dir {folder}

Ctrl-C stops the demo and deletes its data.",
            key = admin_key.expose_secret(),
        ))?;
        anyhow::Ok(())
    };
    tokio::try_join!(app.run(stop), introduce).map(drop)
}
