benthic_layer(chat USES text images engine)
