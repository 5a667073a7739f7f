benthic_layer(memory USES compute)
