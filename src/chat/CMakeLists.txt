benthic_layer(chat USES text engine)
