//! Pulls an image from a registry.

use std::cell::{OnceCell, RefCell};
use std::io::{self, Read};

use http::{Method, StatusCode};
use indicatif::ProgressBar;
use oci_spec::distribution::Reference;
use url::Url;

use super::auth::Login;
use super::cache::Cache;
use super::manifest::{self, Blob, Source};
use super::rootfs::Image;
use super::transport::{Reply, Transport, challenges, header, is_loopback, refusal};
use super::{Fault, Unpacked, names};
use crate::support::progress::Progress;

/// Returns the image if the reference has a digest, and that has been pulled before.
pub(super) fn cached(reference: &Reference, cache: &Cache) -> Option<Unpacked> {
    reference.digest()?;
    let mut image = cache.recall(&names::wanted(reference))?.images.pop()?;
    image.names.extend(names::full(reference, &[]));
    Some(image)
}

/// Asks the registry what the reference means now, and downloads that unless it is cached.
pub(super) fn pull(
    reference: &Reference,
    cache: &Cache,
    progress: &Progress,
) -> Result<Unpacked, Fault> {
    let name = names::wanted(reference);
    let pin = |digest: &str| Reference::clone_with_digest(reference, digest.to_owned());
    progress.stage(format_args!("looking up {name}"));
    let found = Registry::connect(reference).and_then(|it| Ok((it.digest()?, it)));
    let (digest, registry) = found.map_err(|error| match cache.recall(&name) {
        Some(note) => io::Error::other(format!(
            "{error}\nthe cached image is not used, since the tag may have moved; to use it, write \
             {name}@{}",
            note.version
        )),
        None => error,
    })?;
    let mut image = match cached(&pin(&digest), cache) {
        Some(image) => image,
        None => {
            let parts = [manifest::parts(&registry, &Blob::with_digest(&digest))?];
            let image = Image::runnable(&registry, &parts)?.remove(0);
            let size = parts[0].layers.iter().filter_map(|it| it.size).fold(0, u64::saturating_add);
            let bar = registry.bar.get_or_init(|| progress.download(&name, size));
            let filled = image.fill(&registry, cache);
            bar.finish_and_clear();
            filled?;
            let names = names::full(&pin(&digest), &parts[0].digests);
            let image = Unpacked { names, ..image.unpacked(cache) };
            cache.note(&names::wanted(&pin(&digest)), &digest, std::slice::from_ref(&image));
            image
        }
    };
    if reference.digest().is_none() {
        cache.note(&name, &digest, std::slice::from_ref(&image));
    }
    image.names.extend(names::full(reference, &[]));
    Ok(image)
}

/// One repository of a registry.
struct Registry<'a> {
    reference: &'a Reference,
    base: Url,
    transport: Transport,
    /// It is looked up only if the registry asks, since a credential helper may be slow.
    login: OnceCell<Login>,
    authorization: RefCell<Option<String>>,
    bar: OnceCell<ProgressBar>,
}

impl<'a> Registry<'a> {
    fn connect(reference: &'a Reference) -> io::Result<Self> {
        let address = |scheme: &str| {
            Url::parse(&format!("{scheme}://{}/v2/", reference.resolve_registry()))
                .map_err(|error| io::Error::other(format!("its registry is not valid: {error}")))
        };
        let mut base = address("https")?;
        let transport = Transport::new(&base);
        if is_loopback(&base) {
            // A server that wants TLS hangs up on a plain request, or answers 400.
            let plain = address("http")?;
            let reply = transport.send(Method::GET, &plain, None);
            if reply.is_ok_and(|reply| reply.status() != StatusCode::BAD_REQUEST) {
                base = plain;
            }
        }
        let (login, authorization, bar) = Default::default();
        Ok(Self { reference, base, transport, login, authorization, bar })
    }

    /// Returns the digest of the manifest or the index that the reference means.
    fn digest(&self) -> io::Result<String> {
        if let Some(digest) = self.reference.digest() {
            return Ok(digest.to_owned());
        }
        // Registries that ration pulls do not count a HEAD. But its reply need not have the digest,
        // and has no body to explain a refusal.
        let path = format!("manifests/{}", self.reference.tag().unwrap_or_default());
        let reply = self.request(Method::HEAD, &path)?;
        let digest =
            header(&reply, "docker-content-digest").filter(|_| reply.status().is_success());
        if let Some(digest) = digest.filter(|it| it.parse::<oci_spec::image::Digest>().is_ok()) {
            return Ok(digest.to_owned());
        }
        let body = self.get(&path)?;
        Ok(manifest::read(body, &Blob { path, digest: None, size: None })?.1)
    }

    /// A token may expire during a pull, so any request can meet a new challenge.
    fn request(&self, method: Method, path: &str) -> io::Result<Reply> {
        let repository = self.reference.repository();
        let url = self.base.join(&format!("./{repository}/{path}")).map_err(io::Error::other)?;
        let send =
            || self.transport.send(method.clone(), &url, self.authorization.borrow().as_deref());
        let reply = send()?;
        let Some(challenges) = challenges(&reply, &url) else { return Ok(reply) };
        let login = self.login.get_or_init(|| Login::find(self.reference));
        match login.answer(&challenges, repository, &self.transport)? {
            Some(answer) => self.authorization.replace(Some(answer)),
            None => return Ok(reply),
        };
        send()
    }

    fn get(&self, path: &str) -> io::Result<impl Read + use<>> {
        let reply = self.request(Method::GET, path)?;
        if !reply.status().is_success() {
            let advice = self.login.get().map_or("it asked for no credentials", |it| &it.advice);
            return Err(refusal(self.reference.registry(), reply, advice));
        }
        Ok(reply.into_body().into_reader())
    }
}

impl Source for Registry<'_> {
    fn blob(&self, blob: &Blob) -> io::Result<Box<dyn Read + '_>> {
        let body = self.get(&format!("blobs/{}", blob.name()))?;
        Ok(match self.bar.get() {
            Some(bar) => Box::new(bar.wrap_read(body)),
            None => Box::new(body),
        })
    }

    fn manifest(&self, blob: &Blob) -> io::Result<Box<dyn Read + '_>> {
        Ok(Box::new(self.get(&format!("manifests/{}", blob.name()))?))
    }
}
