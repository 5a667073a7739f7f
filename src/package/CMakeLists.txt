benthic_layer(package USES text compute models engine)
