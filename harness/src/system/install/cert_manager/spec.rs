//! What an issuer or a Certificate asks for, if the stand-in can do it. No I/O.

use std::collections::BTreeMap;
use std::time::{Duration, SystemTime};

use rcgen::{
    BasicConstraints, CertificateParams, DistinguishedName, DnType, ExtendedKeyUsagePurpose, IsCa,
    KeyUsagePurpose, SanType,
};
use serde::Deserialize;

use super::GROUP;
use super::keys::KeySpec;
use crate::api::Object;

const DEFAULT_DURATION: Duration = Duration::from_secs(90 * 24 * 3600);
const LONGEST_DURATION: Duration = Duration::from_secs(1000 * 365 * 24 * 3600);

/// The fields of a Certificate that would change what is issued, and that the stand-in lacks.
const UNSUPPORTED: [&str; 5] =
    ["additionalOutputFormats", "keystores", "literalSubject", "nameConstraints", "otherNames"];

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub(super) enum IssuerSpec {
    SelfSigned {},
    Ca { secret_name: String },
}

impl IssuerSpec {
    pub fn of(issuer: &Object) -> Result<Self, String> {
        Self::deserialize(&issuer.0["spec"]).map_err(|error| format!("in `spec`, {error}"))
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct CertificateSpec {
    pub secret_name: String,
    pub issuer_ref: IssuerRef,
    pub private_key: KeySpec,
    pub secret_template: SecretTemplate,
    common_name: Option<String>,
    subject: Subject,
    dns_names: Vec<String>,
    ip_addresses: Vec<std::net::IpAddr>,
    uris: Vec<String>,
    email_addresses: Vec<String>,
    usages: Vec<String>,
    #[serde(rename = "isCA")]
    is_ca: bool,
    duration: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct IssuerRef {
    pub name: String,
    kind: String,
    group: String,
}

impl IssuerRef {
    pub fn kind(&self) -> &str {
        if self.kind.is_empty() { "Issuer" } else { &self.kind }
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct SecretTemplate {
    pub labels: BTreeMap<String, String>,
    pub annotations: BTreeMap<String, String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
struct Subject {
    countries: Vec<String>,
    provinces: Vec<String>,
    localities: Vec<String>,
    street_addresses: Vec<String>,
    postal_codes: Vec<String>,
    organizations: Vec<String>,
    organizational_units: Vec<String>,
    serial_number: Option<String>,
}

impl CertificateSpec {
    pub fn of(certificate: &Object) -> Result<Self, String> {
        // A merge into nothing drops the nulls, as the server does.
        let mut fields = serde_json::json!({});
        json_patch::merge(&mut fields, &certificate.0["spec"]);
        if let Some(field) = UNSUPPORTED.iter().find(|field| fields.get(field).is_some()) {
            return Err(format!("it does not support `{field}`"));
        }
        let spec: Self = serde_path_to_error::deserialize(&fields).map_err(|it| it.to_string())?;
        let (group, kind) = (spec.issuer_ref.group.as_str(), spec.issuer_ref.kind());
        if !matches!((group, kind), ("" | GROUP, "Issuer" | "ClusterIssuer")) {
            return Err(format!("it has no issuers of the kind `{kind}` in the group `{group}`"));
        }
        spec.private_key.check()?;
        spec.params()?;
        Ok(spec)
    }

    /// Describes a certificate that is valid from now on.
    pub fn params(&self) -> Result<CertificateParams, String> {
        let mut params = CertificateParams::default();
        params.distinguished_name = self.subject()?;
        params.subject_alt_names = self.alternative_names().map_err(|it| it.to_string())?;
        if self.common_name.is_none() && params.subject_alt_names.is_empty() {
            return Err("it needs a `commonName`, or a name in a field such as `dnsNames`".into());
        }
        let duration = self.duration.as_deref().map(humantime::parse_duration).transpose();
        let duration = duration.map_err(|error| format!("in `duration`, {error}"))?;
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        params.not_before = rcgen::date_time_ymd(1970, 1, 1) + Duration::from_secs(now.as_secs());
        params.not_after =
            params.not_before + duration.unwrap_or(DEFAULT_DURATION).min(LONGEST_DURATION);

        let defaults = ["digital signature", "key encipherment"].map(str::to_owned);
        let usages = if self.usages.is_empty() { &defaults[..] } else { &self.usages };
        usages.iter().try_for_each(|usage| add_usage(&mut params, usage))?;
        params.is_ca = IsCa::ExplicitNoCa;
        if self.is_ca {
            params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
            params.key_usages.push(KeyUsagePurpose::KeyCertSign);
        }
        Ok(params)
    }

    fn subject(&self) -> Result<DistinguishedName, String> {
        let subject = &self.subject;
        // Each attribute is given by the last number of its identifier in X.520.
        let attributes = [
            (6, &subject.countries[..]),
            (8, &subject.provinces),
            (7, &subject.localities),
            (9, &subject.street_addresses),
            (17, &subject.postal_codes),
            (10, &subject.organizations),
            (11, &subject.organizational_units),
            (3, self.common_name.as_slice()),
            (5, subject.serial_number.as_slice()),
        ];
        let mut name = DistinguishedName::new();
        for (number, values) in attributes {
            match values {
                [] => {}
                [value] => name.push(DnType::from_oid(&[2, 5, 4, number]), value.as_str()),
                _ => return Err("it supports one value in each field of `subject`".to_owned()),
            }
        }
        Ok(name)
    }

    fn alternative_names(&self) -> Result<Vec<SanType>, rcgen::Error> {
        let dns = self.dns_names.iter().map(|it| it.parse().map(SanType::DnsName));
        let uris = self.uris.iter().map(|it| it.parse().map(SanType::URI));
        let emails = self.email_addresses.iter().map(|it| it.parse().map(SanType::Rfc822Name));
        let ips = self.ip_addresses.iter().map(|it| Ok(SanType::IpAddress(*it)));
        dns.chain(uris).chain(emails).chain(ips).collect()
    }
}

fn add_usage(params: &mut CertificateParams, usage: &str) -> Result<(), String> {
    use {ExtendedKeyUsagePurpose as Extended, KeyUsagePurpose as Basic};
    let (basic, extended) = (&mut params.key_usages, &mut params.extended_key_usages);
    match usage {
        "signing" | "digital signature" => basic.push(Basic::DigitalSignature),
        "content commitment" => basic.push(Basic::ContentCommitment),
        "key encipherment" => basic.push(Basic::KeyEncipherment),
        "key agreement" => basic.push(Basic::KeyAgreement),
        "data encipherment" => basic.push(Basic::DataEncipherment),
        "cert sign" => basic.push(Basic::KeyCertSign),
        "crl sign" => basic.push(Basic::CrlSign),
        "any" => extended.push(Extended::Any),
        "server auth" => extended.push(Extended::ServerAuth),
        "client auth" => extended.push(Extended::ClientAuth),
        "code signing" => extended.push(Extended::CodeSigning),
        "email protection" | "s/mime" => extended.push(Extended::EmailProtection),
        "timestamping" => extended.push(Extended::TimeStamping),
        "ocsp signing" => extended.push(Extended::OcspSigning),
        other => return Err(format!("it does not support the usage `{other}`")),
    }
    Ok(())
}
