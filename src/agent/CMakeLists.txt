benthic_layer(agent USES chat)
