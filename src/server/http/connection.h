#pragma once

namespace benthic {

class Channel;
struct Site;

// Answers one request after another, until the client leaves, idles or breaks a rule.
void serve_connection(Channel& channel, Site& site);
// Answers the first request with status 503, for there are too many connections.
void refuse_connection(Channel& channel, Site& site);

}  // namespace benthic
