//! Chooses the HTTP proxy for an API server, by the rules of Go's `httpproxy`, which kubectl uses.

use std::net::IpAddr;

use http::Uri;
use ipnet::IpNet;

/// The proxy that the environment names for `server`.
pub(crate) fn proxy_from_environment(server: &Uri) -> Option<Uri> {
    choose(server, |name| std::env::var(name).ok())
}

fn choose(server: &Uri, environment: impl Fn(&str) -> Option<String>) -> Option<Uri> {
    let variable = |name: &str| {
        let both = [name.to_owned(), name.to_lowercase()];
        both.iter().filter_map(|name| environment(name)).find(|value| !value.is_empty())
    };
    let (name, port) = match server.scheme_str() {
        Some("http") => ("HTTP_PROXY", 80),
        _ => ("HTTPS_PROXY", 443),
    };
    let host = server.host()?.trim_matches(['[', ']']).to_lowercase();
    let address = host.parse::<IpAddr>().ok().map(|it| it.to_canonical());
    let server = Server { host: &host, address, port: server.port_u16().unwrap_or(port) };
    let exceptions = variable("NO_PROXY").unwrap_or_default().to_lowercase();
    if host == "localhost"
        || address.is_some_and(|it| it.is_loopback())
        || exceptions.split(',').any(|entry| server.is(entry.trim()))
    {
        return None;
    }
    // Like kubectl, this ignores a value that is not a valid address.
    match variable(name)? {
        proxy if proxy.contains("://") => proxy.parse().ok(),
        proxy => format!("http://{proxy}").parse().ok(),
    }
}

struct Server<'a> {
    host: &'a str,
    address: Option<IpAddr>,
    port: u16,
}

impl Server<'_> {
    /// Whether an entry of `NO_PROXY` means this server.
    fn is(&self, entry: &str) -> bool {
        if let Ok(network) = entry.parse::<IpNet>() {
            return self.address.is_some_and(|address| network.contains(&address));
        }
        let host = match entry.rsplit_once(':').filter(|_| entry.parse::<IpAddr>().is_err()) {
            None => entry,
            Some((host, port)) if port.is_empty() || port.parse() == Ok(self.port) => host,
            Some(_) => return false,
        };
        let below = |domain| self.host.strip_suffix(domain).is_some_and(|it| it.ends_with('.'));
        match (self.address, host.strip_prefix("*.").or(host.strip_prefix('.'))) {
            _ if entry == "*" => true,
            _ if host.is_empty() => false,
            (Some(address), _) => host.trim_matches(['[', ']']).parse() == Ok(address),
            (None, Some(domain)) => below(domain),
            (None, None) => self.host == host || below(host),
        }
    }
}

#[cfg(test)]
mod tests {
    fn proxy(server: &str, variables: &[(&str, &str)]) -> Option<String> {
        let environment =
            |name: &str| variables.iter().find(|it| it.0 == name).map(|it| it.1.to_owned());
        super::choose(&server.parse().unwrap(), environment).map(|uri| uri.to_string())
    }

    #[test]
    fn no_proxy_means_what_it_means_to_kubectl() {
        for (server, exceptions, is_direct) in [
            ("127.0.0.2:6443", "", true),
            ("[::1]:6443", "", true),
            ("localhost", "", true),
            ("api.k.test", "", false),
            ("api.k.test", "other.test,", false),
            ("api.k.test", " , K.test ,,", true),
            ("api.k.test", "a b,<local>,*", true),
            ("api.k.test", "*.k.test", true),
            ("api.k.test", "pi.k.test", false),
            ("api.k.test", "api.k.test:443", true),
            ("api.k.test:6443", "api.k.test:443", false),
            ("k.test", ".k.test", false),
            ("192.0.2.7:6443", "192.0.2.0/24", true),
            ("192.0.2.7:6443", "192.0.2.7:6443", true),
            ("192.0.2.7:6443", "192.0.3.0/24,2.7,192.0.2.7:1", false),
            ("[2001:db8::1]", "2001:db8::1", true),
            ("[2001:db8::1]:6443", "[2001:db8::1]:6443", true),
        ] {
            let variables = [("HTTPS_PROXY", "http://p:1"), ("no_proxy", exceptions)];
            let found = proxy(&format!("https://{server}"), &variables);
            assert_eq!(found.is_none(), is_direct, "{server} with {exceptions:?}");
        }
    }

    #[test]
    fn the_scheme_chooses_the_variable_and_a_bare_address_is_http() {
        let variables = [("HTTPS_PROXY", ""), ("https_proxy", "p:1"), ("HTTP_PROXY", "socks5://q")];
        assert_eq!(proxy("https://k.test", &variables).as_deref(), Some("http://p:1/"));
        assert_eq!(proxy("http://k.test", &variables).as_deref(), Some("socks5://q/"));
        assert_eq!(proxy("http://k.test", &variables[..2]), None);
    }
}
