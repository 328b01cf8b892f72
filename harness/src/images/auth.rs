//! The user's Docker credentials, and the answer to a registry's challenge.

use std::io::{self, Read};
use std::path::PathBuf;

use base64::prelude::{BASE64_STANDARD, Engine};
use docker_credential::{CredentialRetrievalError, DockerCredential};
use oci_spec::distribution::Reference;
use serde::Deserialize;
use url::Url;

use super::transport::{Transport, refusal};

/// The limit on a token service's reply.
const REPLY_LIMIT: u64 = 1 << 20;

/// The user's credentials for one registry.
pub(super) struct Login {
    credential: Option<DockerCredential>,
    /// Which credentials were sent, or why none were, for the end of an error message.
    pub advice: String,
}

#[derive(Deserialize)]
struct Grant {
    token: Option<String>,
    access_token: Option<String>,
}

impl Login {
    /// Finds the credentials. Having none is no error, since a public image needs none.
    pub fn find(reference: &Reference) -> Self {
        let registry = reference.registry();
        // Docker keeps the login for its default registry under an old address.
        let server = match reference.resolve_registry() {
            host if host == registry => host.to_owned(),
            host => format!("https://{host}/v1/"),
        };
        let set = std::env::var_os("DOCKER_CONFIG").filter(|it| !it.is_empty()).map(PathBuf::from);
        let directory = set.or_else(|| Some(dirs::home_dir()?.join(".docker")));
        let path = directory.unwrap_or_default().join("config.json");
        let found = match std::fs::read_to_string(&path) {
            Ok(text) => {
                let text = text.trim_start_matches('\u{feff}').as_bytes();
                docker_credential::get_credential_from_reader(text, &server)
            }
            Err(_) if path.exists() => Err(CredentialRetrievalError::ConfigReadError),
            Err(_) => Err(CredentialRetrievalError::ConfigNotFound),
        };
        let (path, login) = (path.display(), format!("run `docker login {registry}`"));
        // A helper's output is not quoted, since it may hold a secret.
        let advice = match &found {
            Ok(_) => format!("the credentials from {path} were sent; check the name, or {login}"),
            Err(CredentialRetrievalError::HelperFailure { helper, .. }) => {
                format!("{helper} gave no credentials; check the name, or {login}")
            }
            Err(
                CredentialRetrievalError::NoCredentialConfigured
                | CredentialRetrievalError::ConfigNotFound,
            ) => format!("{path} has no credentials for it; check the name, or {login}"),
            Err(CredentialRetrievalError::HelperCommunicationError) => {
                format!("the credential helper that {path} names cannot be run")
            }
            Err(error) => format!("{path} cannot be used: {}", error.to_string().to_lowercase()),
        };
        Self { credential: found.ok(), advice }
    }

    fn basic(&self) -> Option<String> {
        let Some(DockerCredential::UsernamePassword(user, password)) = &self.credential else {
            return None;
        };
        Some(format!("Basic {}", BASE64_STANDARD.encode(format!("{user}:{password}"))))
    }

    /// Returns the `Authorization` header that answers a `WWW-Authenticate` header, if there is one.
    pub fn answer(
        &self,
        challenges: &str,
        repository: &str,
        transport: &Transport,
    ) -> io::Result<Option<String>> {
        let challenges = http_auth::parse_challenges(challenges).unwrap_or_default();
        let Some(bearer) = challenges.iter().find(|it| it.scheme.eq_ignore_ascii_case("bearer"))
        else {
            return Ok(self.basic());
        };
        let parameter = |name: &str| {
            let found = bearer.params.iter().find(|(key, _)| key.eq_ignore_ascii_case(name));
            found.map(|(_, value)| value.to_unescaped())
        };
        let mut realm = Url::parse(&parameter("realm").unwrap_or_default())
            .map_err(|_| io::Error::other("the registry wants a token, but names no service"))?;
        let mut fields = vec![("scope", format!("repository:{repository}:pull"))];
        fields.extend(parameter("service").map(|service| ("service", service)));
        let reply = match &self.credential {
            Some(DockerCredential::IdentityToken(token)) => {
                let grant = [("grant_type", "refresh_token"), ("client_id", "seaworthy")];
                fields.extend(grant.map(|(key, value)| (key, value.to_owned())));
                fields.push(("refresh_token", token.clone()));
                transport.post(&realm, fields)?
            }
            _ => {
                realm.query_pairs_mut().extend_pairs(fields);
                transport.send(http::Method::GET, &realm, self.basic().as_deref())?
            }
        };
        if !reply.status().is_success() {
            return Err(refusal("the registry's token service", reply, &self.advice));
        }
        let grant = serde_json::from_reader(reply.into_body().into_reader().take(REPLY_LIMIT));
        let tokens = grant.into_iter().flat_map(|it: Grant| [it.token, it.access_token]);
        let token = (tokens.flatten().find(|token| !token.is_empty()))
            .ok_or_else(|| io::Error::other("the registry's token service sent no token"))?;
        Ok(Some(format!("Bearer {token}")))
    }
}
