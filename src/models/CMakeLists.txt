benthic_layer(models USES formats compute memory)
