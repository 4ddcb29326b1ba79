// Package egress makes a plugin's HTTP requests. A request reaches only an origin that is granted, never a private
// address that the operator did not name, and carries secrets that the guest never sees.
//
// Each request, and each redirect that it leads to, passes through a chain of steps:
//
//  1. originStep refuses an origin that is not granted.
//  2. The steps given to [Client.Begin]. Package model retries and repairs the calls of a model, and the limiter
//     counts, audits and paces requests.
//  3. secretsStep adds the secrets to the request, and masks them in the response.
//  4. The transport connects, directly or through a proxy, and checks the address.
//
// So a step given to Begin never sees a secret, and neither does an observer, through which a journal stores the response.
// To add a rule for requests, implement [Step].
//
// The egress area may import: bus, store, config.
package egress
