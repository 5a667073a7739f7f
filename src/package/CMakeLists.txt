benthic_layer(package USES text images compute models engine chat)
