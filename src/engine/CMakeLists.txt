benthic_layer(engine USES memory models)
