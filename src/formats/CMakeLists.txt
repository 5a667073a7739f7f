benthic_layer(formats USES base)
