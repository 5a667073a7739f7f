benthic_layer(memory USES base formats)
